/* The lookups, which answer in the order that TVM does. */
#include "passes/schedule/tree.h"

#include <string.h>

static const char *listed_names(Ctx *cx, Stmts blocks)
{
    Text names = {0};
    text_printf(cx, &names, "\"root\"");
    EACH (block, blocks)
        text_printf(cx, &names, ", \"%s\"", (*block)->block.name);
    return names.at;
}

Block sch_get_block(Schedule *sch, const char *name)
{
    Stmts blocks = find_stmts(sch->cx, sch->draft.body, STMT_BLOCK);
    Block found = ROOT_BLOCK;
    EACH (block, blocks) {
        if (strcmp((*block)->block.name, name) != 0)
            continue;
        if (found.id)
            refuse(sch, "several blocks are named \"%s\"", name);
        found = traits_of(sch, *block)->block;
    }
    if (!found.id && strcmp(name, "root") != 0)
        refuse(sch, "no block is named \"%.100s\"; there are %s", name, listed_names(sch->cx, blocks));
    return found;
}

Loops sch_get_loops(Schedule *sch, Block block)
{
    if (!block.id)
        return (Loops){0};
    Place place = block_place(sch, block);
    return loop_vars(sch->cx, loops_between(sch->cx, parent_block(place), place));
}

typedef struct {
    Ctx *cx;
    Stmts blocks;
} Children;

static bool note_child(Stmt s, void *data)
{
    Children *children = data;
    if (s->kind == STMT_BLOCK)
        PUSH(children->cx, &children->blocks, s);
    return s->kind != STMT_BLOCK;
}

static Stmts child_blocks(Schedule *sch, Place scope)
{
    Children children = {sch->cx, {0}};
    visit_stmts(sch->cx, scope ? scope->stmt->body : sch->draft.body, note_child, &children);
    return children.blocks;
}

static Blocks identities(Schedule *sch, Stmts blocks)
{
    Blocks result = {0};
    EACH (block, blocks)
        PUSH(sch->cx, &result, traits_of(sch, *block)->block);
    return result;
}

static Place scope_place(Schedule *sch, Block block)
{
    return block.id ? block_place(sch, block) : NULL;
}

Blocks sch_blocks_in_block(Schedule *sch, Block block)
{
    return identities(sch, child_blocks(sch, scope_place(sch, block)));
}

Blocks sch_blocks_in_loop(Schedule *sch, Loop loop)
{
    return identities(sch, child_blocks(sch, loop_place(sch, loop)));
}

static bool stands_for(const Schedule *sch, Buffer buffer, Buffer origin)
{
    while (buffer && buffer != origin)
        buffer = map_get(&sch->origins, buffer);
    return buffer != NULL;
}

/* A reduction's own buffers count as read only once it has no init, and then come first. */
static Buffers read_by(Schedule *sch, Stmt block)
{
    Ctx *cx = sch->cx;
    Footprint used = footprint(cx, block);
    const BlockTraits *traits = traits_of(sch, block);
    Buffers reads = {0};
    EACH (buffer, used.written)
        if (traits->role == ROLE_UPDATE && !block->block.init)
            add_buffer(cx, &reads, *buffer);
    Buffers others = {0};
    EACH (buffer, used.read)
        if (!block->block.init || !has_buffer(used.written, *buffer))
            PUSH(cx, &others, *buffer);
    EACH (declared, traits->declared_reads)
        EACH (buffer, others)
            if (stands_for(sch, *buffer, *declared))
                add_buffer(cx, &reads, *buffer);
    EACH (buffer, others)
        add_buffer(cx, &reads, *buffer);
    return reads;
}

Buffer sch_nth_buffer(Schedule *sch, Block block, bool is_write, int64_t index)
{
    Stmt s = block_place(sch, block)->stmt;
    Buffers buffers = is_write ? footprint(sch->cx, s).written : read_by(sch, s);
    if (index < 0 || index >= buffers.count)
        refuse(sch, "block \"%s\" %s %d buffer%s, so it has no number %lld", s->block.name,
               is_write ? "writes" : "reads", buffers.count, buffers.count == 1 ? "" : "s", (long long)index);
    return buffers.at[index];
}

static Buffers used_by(Schedule *sch, Stmt block)
{
    Buffers used = read_by(sch, block), written = footprint(sch->cx, block).written;
    EACH (buffer, written)
        add_buffer(sch->cx, &used, *buffer);
    return used;
}

Blocks sch_get_producers(Schedule *sch, Block block)
{
    Ctx *cx = sch->cx;
    Place place = block_place(sch, block);
    Stmts siblings = child_blocks(sch, parent_block(place)), producers = {0};
    Buffers used = used_by(sch, place->stmt);
    Map seen = {0};
    EACH (buffer, used) {
        for (int i = 0; i < siblings.count && siblings.at[i] != place->stmt; i++) {
            if (!map_get(&seen, siblings.at[i]) && has_buffer(footprint(cx, siblings.at[i]).written, *buffer)) {
                map_put(cx, &seen, siblings.at[i], siblings.at[i]);
                PUSH(cx, &producers, siblings.at[i]);
            }
        }
    }
    return identities(sch, producers);
}

Blocks sch_get_consumers(Schedule *sch, Block block)
{
    Place place = block_place(sch, block);
    Stmts siblings = child_blocks(sch, parent_block(place)), consumers = {0};
    Buffers written = footprint(sch->cx, place->stmt).written;
    bool is_later = false;
    EACH (sibling, siblings) {
        if (is_later && share_a_buffer(written, used_by(sch, *sibling)))
            PUSH(sch->cx, &consumers, *sibling);
        is_later |= *sibling == place->stmt;
    }
    return identities(sch, consumers);
}

Blocks sch_get_output_blocks(Schedule *sch, Block scope)
{
    Ctx *cx = sch->cx;
    Place place = scope_place(sch, scope);
    Buffers own = allocated_in(cx, place ? place->stmt : sch->draft.body);
    Stmts children = child_blocks(sch, place), outputs = {0};
    EACH (child, children) {
        Buffers written = footprint(cx, *child).written;
        bool is_output = false;
        EACH (buffer, written)
            is_output |= !has_buffer(own, *buffer) && (place || !is_root_buffer(sch, *buffer));
        if (is_output)
            PUSH(cx, &outputs, *child);
    }
    return identities(sch, outputs);
}
