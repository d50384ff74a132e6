/* Gives the statements of a loop each a loop of their own, where the order of what they do to one element stays. */
#include "passes/plan/graph/dependence.h"
#include "passes/plan/graph/reading.h"

static Stmts only(Ctx *cx, Stmt s)
{
    Stmts list = {0};
    PUSH(cx, &list, s);
    return list;
}

/* Whether a piece but the last changes the value, which each would compute anew. */
static bool is_changed_between(Ctx *cx, Stmts pieces, Expr value)
{
    for (int i = 0; i + 1 < pieces.count && value->reads_memory; i++)
        if (expr_reads_any(value, footprint(cx, pieces.at[i]).written))
            return true;
    return false;
}

static Stmts distribute_under(Kernel *k, Expr condition, Stmt s, Buffers *shared)
{
    int mark = facts_mark(k->an);
    assume(k->an, condition);
    Stmts pieces = s ? distribute_loops(k, s, shared) : (Stmts){0};
    forget_since(k->an, mark);
    EACH (piece, pieces)
        *piece = guarded(k->cx, condition, *piece);
    return pieces;
}

static Stmts distribute_branch(Kernel *k, Stmt s, Buffers *shared)
{
    Ctx *cx = k->cx;
    Expr condition = s->branch.condition;
    int known = shared->count;
    Stmts pieces = distribute_under(k, condition, s->body, shared);
    Stmts otherwise = distribute_under(k, unary(cx, OP_NOT, condition), s->branch.otherwise, shared);
    EACH (piece, otherwise)
        PUSH(cx, &pieces, *piece);
    if (!is_changed_between(cx, pieces, condition))
        return pieces;
    shared->count = known;
    return only(cx, s);
}

/* A LET or a BLOCK. */
static Stmts distribute_wrapper(Kernel *k, Stmt s, Buffers *shared)
{
    Ctx *cx = k->cx;
    int known = shared->count;
    Stmts pieces = distribute_loops(k, s->body, shared), up_to_last_use = pieces;
    while (s->kind == STMT_LET && up_to_last_use.count && !stmt_uses_var(cx, LAST(up_to_last_use), s->let.var))
        up_to_last_use.count--;
    if (s->kind == STMT_LET && is_changed_between(cx, up_to_last_use, s->let.value)) {
        shared->count = known;
        return only(cx, s);
    }
    EACH (piece, pieces)
        if (s->kind == STMT_BLOCK || stmt_uses_var(cx, *piece, s->let.var))
            *piece = with_body(cx, s, *piece);
    return pieces;
}

/* Gives each iteration a part of its own in the buffers that the loop allocated. False if there is no such shape. */
static bool expand_buffers(Kernel *k, Stmt loop, Stmts pieces, Buffers buffers)
{
    Ctx *cx = k->cx;
    LoopNest nest = buffers.count ? examine_nest(k, with_body(cx, loop, seq(cx, pieces))) : (LoopNest){0};
    EACH (buffer, buffers) {
        if (is_partitioned(&nest, *buffer, loop->loop.var))
            continue;
        if (!is_size(k, loop->loop.extent) || (*buffer)->shape.count == MAX_RANK)
            return false;
        Buffer expanded = expanded_buffer(cx, *buffer, loop->loop.extent);
        EACH (piece, pieces)
            *piece = select_copy(cx, *piece, *buffer, expanded, loop->loop.var);
        *buffer = expanded;
    }
    return true;
}

/* For each piece, the last one that it must share the loop with. */
static int *find_partners(Kernel *k, Stmt loop, Stmts pieces)
{
    Ctx *cx = k->cx;
    const Enclosing *level = enclose(cx, NULL, loop);
    LoopNest nest = {k, .written = footprint(cx, seq(cx, pieces)).written};
    Accesses *accesses = NEW_ARRAY(cx, Accesses, pieces.count);
    int *partners = NEW_ARRAY(cx, int, pieces.count);
    for (int later = 0; later < pieces.count; later++) {
        accesses[later] = collect_accesses(cx, pieces.at[later], level, NULL);
        partners[later] = later;
        for (int earlier = 0; earlier < later; earlier++)
            EACH (a, accesses[earlier])
                EACH (b, accesses[later])
                    if (partners[earlier] < later && !meet_in_order(&nest, a, b, loop->loop.var))
                        partners[earlier] = later;
    }
    return partners;
}

static Stmts distribute_loop(Kernel *k, Stmt loop, Buffers *shared)
{
    Ctx *cx = k->cx;
    Buffers own = {0};
    int mark = facts_mark(k->an);
    assume_inside(k->an, loop);
    Stmts pieces = distribute_loops(k, loop->body, &own), nests = {0};
    forget_since(k->an, mark);
    if (pieces.count == 0)
        return pieces;
    if (pieces.count == 1 || is_changed_between(cx, pieces, loop->loop.extent) || !expand_buffers(k, loop, pieces, own))
        return only(cx, loop);
    const int *partners = find_partners(k, loop, pieces);
    for (int i = 0, first = 0, last = 0; i < pieces.count; i++) {
        last = partners[i] > last ? partners[i] : last;
        if (last > i)
            continue;
        PUSH(cx, &nests, with_body(cx, loop, seq_from(cx, pieces.at + first, i + 1 - first)));
        first = i + 1;
    }
    if (nests.count == 1)
        return only(cx, loop);
    EACH (buffer, own)
        PUSH(cx, shared, *buffer);
    return nests;
}

Stmts distribute_loops(Kernel *k, Stmt s, Buffers *shared)
{
    Ctx *cx = k->cx;
    cx->here = s->loc;
    switch (s->kind) {
    case STMT_FOR: return distribute_loop(k, s, shared);
    case STMT_IF: return distribute_branch(k, s, shared);
    case STMT_LET:
    case STMT_BLOCK: return distribute_wrapper(k, s, shared);
    case STMT_ALLOC: {
        /* Siblings may allocate the same buffer. */
        Map renamed = {0};
        for (; s->kind == STMT_ALLOC; s = s->body) {
            PUSH(cx, shared, new_buffer(cx, *s->alloc));
            map_put(cx, &renamed, s->alloc, LAST(*shared));
        }
        return distribute_loops(k, replace_buffers(cx, s, &renamed), shared);
    }
    case STMT_SEQ: {
        Stmts pieces = {0};
        EACH (child, s->seq) {
            Stmts own = distribute_loops(k, *child, shared);
            EACH (piece, own)
                PUSH(cx, &pieces, *piece);
        }
        return pieces;
    }
    default: return only(cx, s);
    }
}
