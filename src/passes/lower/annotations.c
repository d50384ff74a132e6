/* Translates TVM's annotations. Those that are not named here only steer TVM's search, and are ignored. */
#include "passes/lower/passes.h"

#include "base/integer.h"
#include "ir/script/names.h"
#include "ir/verify.h"
#include "passes/plan/graph/dependence.h"

#include <string.h>

enum { MAX_STAGED_ELEMENTS = 1024 };

typedef struct {
    KernelRewriter base;
    Buffers stages;
} Annotator;

/* Its blocks will have become guards. */
static bool is_no_part_of_a_tile(Stmt s)
{
    return s->kind != STMT_BLOCK && !may_stand_in_tile(s->kind);
}

/* The loops say the intrinsic's shape and types, so its name only has to say which kind of tile op it is. */
static Stmt tensorized(Ctx *cx, Stmt block, const char *key, Stmt body)
{
    static const struct {
        const char *prefix;
        TileOp op;
        Group group;
    } families[] = {
        {"wmma_load_", TILE_COPY, GROUP_WARP},  {"wmma_fill_", TILE_COPY, GROUP_WARP},
        {"wmma_store_", TILE_COPY, GROUP_WARP}, {"wmma_sync_", TILE_MMA, GROUP_WARP},
        {"dp4a", TILE_MMA, GROUP_THREAD},       {"sdot4", TILE_MMA, GROUP_THREAD},
    };
    const AttrValue *name = find_attr(block->attrs, key);
    if (!name || !body || (name->string && !name->string[0]))
        return body;
    if (!name->string)
        fail(cx, block->loc, "the annotation \"%s\" must be a string", key);
    if (find_stmt(cx, body, is_no_part_of_a_tile))
        fail(cx, block->loc, "a block with the annotation \"%s\" may hold only loops, guards and stores", key);
    const char *family = after_prefix(name->string, "rocwmma_") ? name->string + strlen("roc") : name->string;
    for (int i = 0; i < COUNT_OF(families); i++)
        if (after_prefix(family, families[i].prefix))
            return tile(cx, families[i].op, families[i].group, body);
    fail(cx, block->loc, "unknown tensor intrinsic \"%s\": the wmma_*, dp4a_* and sdot4 families are supported",
         name->string);
}

static Buffers written_by(Ctx *cx, Stmt block)
{
    Buffers written = {0};
    EACH (region, block->block.writes)
        PUSH(cx, &written, region->buffer);
    return written.count ? written : footprint(cx, block).written;
}

static void note_stride_hints(Kernel *k, Stmt block)
{
    const char *key = ATTR_STRIDE_HINTS;
    const AttrValue *hints = find_attr(block->attrs, key);
    if (!hints)
        return;
    Buffers written = written_by(k->cx, block);
    EACH (hint, hints->list) {
        Integers fields = integer_list(k->cx, hint, key);
        if (fields.count != 4 || fields.at[0] < 0 || fields.at[0] >= written.count || fields.at[1] < 0 ||
            fields.at[1] >= written.at[fields.at[0]]->shape.count || fields.at[2] < 1 ||
            fields.at[2] > MAX_STRIDE_FACTOR)
            fail(k->cx, block->loc, "each entry of \"%s\" must be [written buffer, its axis, positive factor, offset]",
                 key);
        int64_t offset = floor_mod(fields.at[3], fields.at[2]);
        PUSH(k->cx, &k->stride_hints, (StrideHint){written.at[fields.at[0]], (int)fields.at[1], fields.at[2], offset});
    }
}

static Stmt annotate_block(Kernel *k, Stmt s)
{
    Ctx *cx = k->cx;
    note_stride_hints(k, s);
    k->needs_whole_warps |= int_attr(cx, s->attrs, "warp_execution", 0) != 0;
    if (find_attr(s->attrs, "double_buffer_scope") && !k->ignores_double_buffering) {
        Buffers written = written_by(cx, s);
        int64_t which = int_attr(cx, s->attrs, "double_buffer_scope", 0);
        if (which < 0 || which >= written.count)
            fail(cx, s->loc, "\"double_buffer_scope\" must be the position of a buffer that the block writes");
        add_buffer(cx, &k->double_buffered, written.at[which]);
    }
    struct StmtNode node = *s;
    node.body = tensorized(cx, s, "meta_schedule.auto_tensorize", s->body);
    node.block.init = tensorized(cx, s, "meta_schedule.auto_tensorize_init", s->block.init);
    return make_stmt(cx, node);
}

/* The store of a block that does nothing else, and has no reduction; or NULL. */
static Stmt plain_copy(Stmt block)
{
    if (block->kind != STMT_BLOCK || block->block.init || block->body->kind != STMT_STORE)
        return NULL;
    EACH (iter, block->block.iters)
        if (iter->kind != ITER_SPATIAL)
            return NULL;
    return is_private(block->body->store.buffer) ? NULL : block->body;
}

static bool is_wide_load(Expr e)
{
    return e->op == OP_LOAD && element_bytes(e->type) > WORD_BYTES;
}

static bool reads_its_target(Ctx *cx, Stmt block)
{
    return has_buffer(footprint(cx, block).read, block->body->store.buffer);
}

/* Whether iterations that store to one element store the same, and none reads what another stores. Each thread
 * reads the extent anew, so that must not change either. */
static bool runs_in_any_order(Kernel *k, Stmt loop, Stmt copy)
{
    Ctx *cx = k->cx;
    Expr value = copy->store.value;
    if (expr_reads(loop->loop.extent, copy->store.buffer))
        return false;
    EACH (index, copy->store.indices) {
        Expr known = before_widening(*index);
        value = replace_expr(cx, value, known, new_var(cx, "index", known->type));
    }
    if (!uses_var(value, loop->loop.var) && !reads_its_target(cx, loop->body))
        return true;
    LoopNest nest = examine_nest(k, loop);
    return is_independent(&nest, loop);
}

static Stmt cooperative_fetch(Kernel *k, Stmt loop)
{
    Ctx *cx = k->cx;
    const char *key = "meta_schedule.cooperative_fetch";
    Stmt copy = plain_copy(loop->body);
    if (loop->loop.kind != LOOP_SERIAL || !copy || !find_attr(loop->body->attrs, key) ||
        !runs_in_any_order(k, loop, copy))
        return loop;
    int64_t lanes = int_attr(cx, loop->body->attrs, key, 1);
    bool has_wide_value =
        element_bytes(copy->store.value->type) > WORD_BYTES || has_part(copy->store.value, is_wide_load);
    if (lanes < 1 || lanes > MAX_LANES || has_wide_value || !is_int(loop->loop.extent) ||
        loop->loop.extent->integer % lanes)
        lanes = 1;
    struct StmtNode node = *tile(cx, TILE_COPY, GROUP_BLOCK, loop);
    node.attrs = with_attr(cx, node.attrs, "vector", (AttrValue){.expr = constant(cx, TYPE(I32), lanes)});
    return make_stmt(cx, node);
}

static bool is_pipelined(Stmt loop)
{
    return find_attr(loop->attrs, "software_pipeline_stage") || find_attr(loop->attrs, "software_pipeline_order");
}

/* Splits the nest around a marked copy in two: into registers, and from there on. NULL if `nest` is not such a nest. */
static Stmt through_registers(Annotator *self, Stmt nest)
{
    Ctx *cx = self->base.rw.cx;
    Exprs shape = {0}, indices = {0};
    int64_t elements = 1;
    Stmt block = nest;
    for (; block->kind == STMT_FOR && !is_pipelined(block); block = block->body) {
        Expr extent = block->loop.extent;
        if (is_bound_loop(block))
            continue;
        if (!is_int(extent) || extent->integer < 1 || extent->integer > MAX_STAGED_ELEMENTS / elements ||
            shape.count == MAX_RANK / 2)
            return NULL;
        elements *= extent->integer;
        PUSH(cx, &shape, extent);
        PUSH(cx, &indices, block->loop.var);
    }
    Stmt copy = plain_copy(block);
    if (!copy || !int_attr(cx, block->attrs, "tir.manifest_shared_memory_local_stage", 0) ||
        copy->store.value->type.lanes > 1 || reads_its_target(cx, block) ||
        find_attr(block->attrs, "meta_schedule.cooperative_fetch"))
        return NULL;
    annotate_block(self->base.kernel, block);
    const char *name = format_text(cx, "%s_stage", copy->store.buffer->name);
    Buffer stage = scratch_buffer(cx, name, copy->store.buffer->type, SCOPE_LOCAL, shape);
    PUSH(cx, &self->stages, stage);
    cx->here = copy->loc;
    Stmt fetch = with_link(cx, nest, copy, store(cx, stage, indices, copy->store.value));
    Stmt place =
        with_link(cx, nest, copy, store(cx, copy->store.buffer, copy->store.indices, load(cx, stage, indices)));
    return SEQ(cx, fetch, place);
}

static bool only_wraps(Stmt s)
{
    return s->kind == STMT_ALLOC || s->kind == STMT_LET ||
           (s->kind == STMT_BLOCK && !s->block.init && s->block.iters.count == 0);
}

static Stmt unwrapped(Stmt s)
{
    return only_wraps(s) ? unwrapped(s->body) : s;
}

/* A loop that the source pipelines counts as three children: its prologue, steady state and epilogue. */
static int parts_of(Stmt child)
{
    child = unwrapped(child);
    return is_loop_of_kind(child, LOOP_RING) && is_pipelined(child) ? 3 : 1;
}

static Stmt as_ring(Ctx *cx, Stmt loop, Integers lags, Integers order, Integers async_lags)
{
    Stmts stages = {0};
    Stmts children = children_of(cx, unwrapped(loop->body));
    int first = 0;
    EACH (child, children) {
        int count = parts_of(*child);
        int64_t is_async[3] = {0};
        for (int part = 0; part < count; part++)
            EACH (lag, async_lags)
                is_async[part] |= *lag == lags.at[first + part];
        struct StmtNode stage = *tile(cx, TILE_STAGE, GROUP_BLOCK, *child);
        stage.attrs = with_attr(cx, stage.attrs, "lag", integer_list_attr(cx, lags.at + first, count));
        stage.attrs = with_attr(cx, stage.attrs, "order", integer_list_attr(cx, order.at + first, count));
        stage.attrs = with_attr(cx, stage.attrs, "async", integer_list_attr(cx, is_async, count));
        PUSH(cx, &stages, make_stmt(cx, stage));
        first += count;
    }
    struct StmtNode ring = *loop;
    ring.loop.kind = LOOP_RING;
    ring.body = with_link(cx, loop->body, unwrapped(loop->body), seq(cx, stages));
    return make_stmt(cx, ring);
}

static Integers per_child(Ctx *cx, Stmt loop, const char *key, int count)
{
    const AttrValue *value = find_attr(loop->attrs, key);
    if (!value)
        fail(cx, loop->loc, "a pipelined loop also needs the annotation \"%s\"", key);
    Integers list = integer_list(cx, value, key);
    if (list.count != count)
        fail(cx, loop->loc,
             "\"%s\" has %d entries, but the loop has %d children (a pipelined loop counts as 3, and a copy "
             "with a local stage as 2)",
             key, list.count, count);
    return list;
}

static Stmt software_pipeline(Ctx *cx, Stmt loop)
{
    if (loop->loop.kind == LOOP_BOUND || loop->loop.kind == LOOP_VECTORIZED)
        fail(cx, loop->loc, "only a serial loop can be pipelined");
    int count = 0;
    Stmts children = children_of(cx, unwrapped(loop->body));
    EACH (child, children)
        count += parts_of(*child);
    Integers lags = per_child(cx, loop, "software_pipeline_stage", count);
    Integers order = per_child(cx, loop, "software_pipeline_order", count);
    for (int i = 0; i < count; i++) {
        if (lags.at[i] < 0 || lags.at[i] > MAX_LAG)
            fail(cx, loop->loc, "each \"software_pipeline_stage\" must be from 0 to %d", MAX_LAG);
        for (int j = 0; j < i; j++)
            if (order.at[i] == order.at[j])
                fail(cx, loop->loc, "\"software_pipeline_order\" gives two children the same position");
    }
    const char *key = "software_pipeline_async_stages";
    const AttrValue *async = find_attr(loop->attrs, key);
    return as_ring(cx, loop, lags, order, async ? integer_list(cx, async, key) : (Integers){0});
}

/* Outside a pipeline, double buffering makes the children up to the last such producer run one iteration ahead. */
static Stmt double_buffer(Kernel *k, Stmt loop)
{
    Ctx *cx = k->cx;
    if (loop->loop.kind != LOOP_SERIAL || k->double_buffered.count == 0)
        return loop;
    Stmts children = children_of(cx, unwrapped(loop->body));
    int ahead = 0;
    for (int i = 0; i < children.count; i++) {
        Footprint used = footprint(cx, children.at[i]);
        EACH (buffer, k->double_buffered)
            if (has_buffer(used.written, *buffer) && !has_buffer(used.read, *buffer))
                ahead = i + 1;
    }
    if (ahead == 0 || ahead == children.count)
        return loop;
    Integers lags = {0}, order = {0};
    for (int i = 0; i < children.count; i++) {
        for (int part = 0; part < parts_of(children.at[i]); part++) {
            PUSH(cx, &lags, i >= ahead);
            PUSH(cx, &order, order.count);
        }
    }
    return as_ring(cx, loop, lags, order, (Integers){0});
}

static Stmt annotate_stmt(Rewriter *rw, Stmt s)
{
    Stmt staged = s->kind == STMT_FOR ? through_registers((Annotator *)rw, s) : NULL;
    if (staged)
        return staged;
    s = rewrite_children(rw, s);
    if (s->kind == STMT_BLOCK)
        return annotate_block(kernel_of(rw), s);
    if (s->kind != STMT_FOR)
        return s;
    if (is_pipelined(s) && s->loop.kind != LOOP_RING)
        return software_pipeline(rw->cx, s);
    Stmt fetch = cooperative_fetch(kernel_of(rw), s);
    return fetch != s ? fetch : double_buffer(kernel_of(rw), s);
}

Stmt apply_annotations(Kernel *k, Stmt body)
{
    Annotator self = {.base = {{k->cx, .stmt = annotate_stmt}, k}};
    body = rewrite_stmt(&self.base.rw, body);
    return allocate_all(k->cx, self.stages, body);
}
