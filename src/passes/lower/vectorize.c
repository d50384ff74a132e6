/* A vectorized loop runs its iterations in lock-step, statement by statement. One that cannot is unrolled instead. */
#include "passes/analysis/access.h"
#include "passes/analysis/injective.h"
#include "passes/lower/pack.h"
#include "passes/lower/passes.h"

enum { MAX_LOOP_LANES = 64 };

typedef struct {
    KernelRewriter base;
    int count;
    Map *lanes; /* for each: the loop's variable, and those bound inside it -> their values there */
} Vectorizer;

static Exprs per_lane(Vectorizer *self, Expr e)
{
    Kernel *k = self->base.kernel;
    Exprs values = {0};
    for (int lane = 0; lane < self->count; lane++)
        PUSH(k->cx, &values, simplify(k->an, substitute(k->cx, e, &self->lanes[lane])));
    return values;
}

static Stmt lane_by_lane(Vectorizer *self, Stmt s)
{
    Ctx *cx = self->base.rw.cx;
    Stmts copies = {0};
    for (int lane = 0; lane < self->count; lane++)
        PUSH(cx, &copies, substitute_stmt(cx, s, &self->lanes[lane]));
    return seq(cx, copies);
}

static Stmt vectorize_branch(Vectorizer *self, Stmt s)
{
    Kernel *k = self->base.kernel;
    Exprs conditions = per_lane(self, s->branch.condition);
    if (!are_same(conditions) && s->branch.condition->is_data)
        return lane_by_lane(self, s);
    struct StmtNode node = *s;
    node.branch.condition = all_of(k, conditions);
    if (are_same(conditions))
        return descend(&self->base.rw, make_stmt(k->cx, node));
    node.branch.otherwise = NULL;
    Stmt whole = descend(&self->base.rw, make_stmt(k->cx, node));
    Stmt apart = lane_by_lane(self, s);
    return has_vector_access(k->cx, whole) ? if_else(k->cx, node.branch.condition, whole->body, apart) : apart;
}

static Stmt vectorize_stmt(Rewriter *rw, Stmt s)
{
    Vectorizer *self = (Vectorizer *)rw;
    Kernel *k = self->base.kernel;
    Ctx *cx = rw->cx;
    switch (s->kind) {
    case STMT_SEQ: return rewrite_children(rw, s);
    case STMT_IF: return vectorize_branch(self, s);
    case STMT_STORE: {
        Expr value = pack_lanes(k, per_lane(self, s->store.value));
        return pack_store(k, s->store.buffer, per_lane(self, s->store.indices.at[0]), value);
    }
    case STMT_LET: {
        Expr value = pack_lanes(k, per_lane(self, s->let.value));
        Expr vector = new_data_var(cx, s->let.var->name, value->type);
        for (int lane = 0; lane < self->count; lane++)
            map_put(cx, &self->lanes[lane], s->let.var, slice(cx, vector, lane, 1));
        Stmt body = rewrite_stmt(rw, s->body);
        for (int lane = 0; lane < self->count; lane++)
            map_put(cx, &self->lanes[lane], s->let.var, NULL);
        return let(cx, vector, value, body);
    }
    case STMT_FOR:
        if (!s->loop.extent->is_data && !uses_var(s->loop.extent, self->lanes[0].entries.at[0].key))
            return descend(rw, s);
        return lane_by_lane(self, s);
    default: return lane_by_lane(self, s);
    }
}

static bool needs_scalar_loop(Expr e)
{
    return e->type.lanes > 1 || e->op == OP_MACHINE || e->op == OP_SHUFFLE_XOR;
}

/* Whether no iteration touches what another writes. */
static bool lanes_are_independent(Kernel *k, Stmt loop)
{
    Ctx *cx = k->cx;
    Buffers written = footprint(cx, loop).written;
    EACH (buffer, written) {
        Accesses accesses = collect_accesses(cx, loop, NULL, *buffer);
        Exprs varying = {0};
        EACH (access, accesses) {
            if (access->indices.at[0] != accesses.at[0].indices.at[0])
                return false;
            vars_between(cx, access->around, NULL, &varying);
        }
        int mark = assume_all_around(k, level_of(accesses));
        bool is_independent = determines(k, accesses.at[0].indices, varying, EXPRS(cx, loop->loop.var));
        forget_since(k->an, mark);
        if (!is_independent)
            return false;
    }
    return true;
}

static Stmt vectorize_loop(Kernel *k, Stmt loop)
{
    Ctx *cx = k->cx;
    Expr extent = loop->loop.extent;
    if (!is_int(extent) || extent->integer < 2 || extent->integer > MAX_LOOP_LANES ||
        stmt_has_part(cx, loop, needs_scalar_loop) || find_stmt(cx, loop, is_barrier) ||
        !lanes_are_independent(k, loop))
        return for_loop(cx, LOOP_UNROLLED, loop->loop.var, extent, loop->body);
    Vectorizer self = {{{cx, .stmt = vectorize_stmt}, k}, (int)extent->integer, NEW_ARRAY(cx, Map, extent->integer)};
    for (int lane = 0; lane < self.count; lane++)
        map_put(cx, &self.lanes[lane], loop->loop.var, index_constant(cx, lane));
    return rewrite_stmt(&self.base.rw, loop->body);
}

static Exprs lanes_of(Kernel *k, Expr vector)
{
    Exprs lanes = {0};
    for (int lane = 0; lane < vector->type.lanes; lane++)
        PUSH(k->cx, &lanes, simplify(k->an, slice(k->cx, vector, lane, 1)));
    return lanes;
}

static bool is_legal(Buffer buffer, Expr index)
{
    return index->type.lanes == 1 || (is_private(buffer) && index->op == OP_RAMP && equals_int(index->args[1], 1));
}

static Expr split_vector_load(Rewriter *rw, Expr e)
{
    Kernel *k = kernel_of(rw);
    if (!e->reads_memory)
        return e;
    e = rewrite_operands(rw, e);
    if (e->op == OP_CONCAT && e->count == e->type.lanes)
        return pack_lanes(k, operands_of(e));
    if (e->op != OP_LOAD || is_legal(e->buffer, e->args[0]))
        return e;
    Exprs lanes = lanes_of(k, e->args[0]);
    EACH (lane, lanes)
        *lane = load(k->cx, e->buffer, EXPRS(k->cx, *lane));
    return pack_lanes(k, lanes);
}

/* The vectors that are already there are made legal on the way in, and loops are vectorized on the way out. */
static Stmt lower_vectors(Rewriter *rw, Stmt s)
{
    Kernel *k = kernel_of(rw);
    s = descend(rw, s);
    if (s->kind == STMT_STORE && !is_legal(s->store.buffer, s->store.indices.at[0]))
        return pack_store(k, s->store.buffer, lanes_of(k, s->store.indices.at[0]), s->store.value);
    return is_loop_of_kind(s, LOOP_VECTORIZED) ? vectorize_loop(k, s) : s;
}

Stmt vectorize_loops(Kernel *k, Stmt body)
{
    KernelRewriter self = {{k->cx, lower_vectors, split_vector_load, NULL}, k};
    return rewrite_stmt(&self.rw, body);
}
