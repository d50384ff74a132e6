#include "passes/lower/grids.h"

#include "passes/analysis/access.h"

static bool is_wide_grid_loop(Stmt s)
{
    return is_grid_loop(s) && !equals_int(s->loop.extent, 1);
}

bool has_several_blocks(Ctx *cx, Stmt s)
{
    return find_stmt(cx, s, is_wide_grid_loop);
}

/* A buffer that the statement's own expressions read, and that is written inside it; or NULL. */
static Buffer changing_header(Ctx *cx, Stmt s, bool only_global)
{
    Accesses reads = s->body ? header_accesses(cx, s, NULL) : (Accesses){0};
    EACH (read, reads)
        if ((!only_global || read->buffer->scope == SCOPE_GLOBAL) && has_buffer(footprint(cx, s).written, read->buffer))
            return read->buffer;
    return NULL;
}

void check_header_is_stable(Ctx *cx, Stmt s, const char *readers)
{
    Buffer buffer = changing_header(cx, s, false);
    if (buffer)
        fail(cx, s->loc, "this reads '%s' once for several %s, which also write it", buffer->name, readers);
}

static bool check_repeated_header(Stmt s, void *cx)
{
    if (is_bound_loop(s))
        check_header_is_stable(cx, s, is_grid_loop(s) ? "blocks" : "threads");
    else if (changing_header(cx, s, true) && has_several_blocks(cx, s))
        check_header_is_stable(cx, s, "blocks");
    return true;
}

void check_repeated_headers(Ctx *cx, Stmt launch)
{
    visit_stmts(cx, launch, check_repeated_header, cx);
}

typedef struct {
    Ctx *cx;
    Buffers own; /* allocated inside the nest, and so on chip whatever their scope */
} Separator;

static Stmts separate(const Separator *self, Stmt s);

static bool pass_global_values(const Separator *self, Stmts children)
{
    Ctx *cx = self->cx;
    EACH (writer, children) {
        Buffers written = footprint(cx, *writer).written;
        EACH (buffer, written)
            EACH (other, children)
                if (other != writer && (*buffer)->scope == SCOPE_GLOBAL && !has_buffer(self->own, *buffer) &&
                    has_buffer(buffers_of(cx, *other), *buffer))
                    return true;
    }
    return false;
}

static Stmts separate_sequence(const Separator *self, Stmts children)
{
    bool must_part = pass_global_values(self, children);
    Stmts parts = {0};
    EACH (child, children) {
        Stmts inner = separate(self, *child);
        must_part |= inner.count > 0;
        if (inner.count == 0)
            PUSH(self->cx, &parts, *child);
        EACH (part, inner)
            PUSH(self->cx, &parts, *part);
    }
    return must_part ? parts : (Stmts){0};
}

static Stmts separate_allocation(const Separator *self, Stmt s)
{
    Ctx *cx = self->cx;
    Stmts parts = separate(self, s->body);
    int users = 0;
    EACH (part, parts) {
        if (!has_buffer(buffers_of(cx, *part), s->alloc))
            continue;
        if (users++)
            fail(cx, s->alloc->loc,
                 "blocks pass values between the loops that use '%s', which are therefore launched in turn: allocate "
                 "it inside each, or outside all bound loops",
                 s->alloc->name);
        *part = with_body(cx, s, *part);
    }
    return parts;
}

/* Each part gets a copy of the statement around it. */
static Stmts distribute(const Separator *self, Stmt s)
{
    Ctx *cx = self->cx;
    Stmts parts = separate(self, s->body);
    Stmt otherwise = s->kind == STMT_IF ? s->branch.otherwise : NULL;
    if (otherwise) {
        Stmts arms = {0};
        PUSH(cx, &arms, guarded(cx, s->branch.condition, s->body));
        PUSH(cx, &arms, guarded(cx, unary(cx, OP_NOT, s->branch.condition), otherwise));
        parts = parts.count || separate(self, otherwise).count ? arms : parts;
    } else {
        EACH (part, parts)
            *part = with_body(cx, s, *part);
    }
    if (parts.count)
        check_header_is_stable(cx, s, "launches");
    return parts;
}

static Stmts separate(const Separator *self, Stmt s)
{
    Ctx *cx = self->cx;
    if (!find_stmt(cx, s, is_grid_loop))
        return (Stmts){0};
    switch (s->kind) {
    case STMT_SEQ: return separate_sequence(self, s->seq);
    case STMT_ALLOC: return separate_allocation(self, s);
    case STMT_BLOCK: return s->block.init ? (Stmts){0} : separate(self, guarded(cx, s->block.predicate, s->body));
    case STMT_FOR: return is_bound_loop(s) || equals_int(s->loop.extent, 1) ? distribute(self, s) : (Stmts){0};
    case STMT_LET:
    case STMT_IF: return distribute(self, s);
    default: return (Stmts){0};
    }
}

Stmts separate_grids(Ctx *cx, Stmt nest)
{
    return separate(&(Separator){cx, allocated_in(cx, nest)}, nest);
}
