#include "passes/analysis/access.h"

static const Enclosing *add_level(Ctx *cx, const Enclosing *outer, Enclosing level)
{
    level.outer = outer;
    level.depth = outer ? outer->depth + 1 : 1;
    return ctx_copy(cx, &level, 1, sizeof level);
}

const Enclosing *enclose_condition(Ctx *cx, const Enclosing *outer, Expr condition)
{
    return add_level(cx, outer, (Enclosing){.condition = condition});
}

const Enclosing *enclose(Ctx *cx, const Enclosing *outer, Stmt s)
{
    switch (s->kind) {
    case STMT_FOR: return add_level(cx, outer, (Enclosing){.stmt = s, .var = s->loop.var, .extent = s->loop.extent});
    case STMT_LET: return add_level(cx, outer, (Enclosing){.stmt = s, .var = s->let.var});
    case STMT_WHILE:
    case STMT_IF: return add_level(cx, outer, (Enclosing){.stmt = s, .condition = s->branch.condition});
    case STMT_BLOCK: return add_level(cx, outer, (Enclosing){.stmt = s, .condition = s->block.predicate});
    case STMT_TILE: return add_level(cx, outer, (Enclosing){.stmt = s});
    default: return outer;
    }
}

typedef struct {
    Rewriter rw;
    Buffer wanted;
    const Enclosing *around;
    Accesses found;
} Collector;

static void note(Collector *self, Buffer buffer, Exprs indices, bool is_write)
{
    Ctx *cx = self->rw.cx;
    if (self->wanted && buffer != self->wanted)
        return;
    Access access = {buffer, indices, is_write, self->around, cx->here};
    if (ends_in_vector(indices)) {
        Expr vector = LAST(indices); // NOLINT(clang-analyzer-core.NullDereference): it has a last index
        Enclosing lanes = {.var = new_data_var(cx, "element", TYPE(I64))};
        access.indices = copy_exprs(cx, indices);
        LAST(access.indices) = lanes.var;
        if (vector->op == OP_RAMP) {
            lanes = (Enclosing){.var = new_index(cx, "lane"), .extent = index_constant(cx, vector->type.lanes)};
            LAST(access.indices) = add(cx, vector->args[0], mul(cx, lanes.var, vector->args[1]));
        }
        access.around = add_level(cx, access.around, lanes);
    }
    PUSH(cx, &self->found, access);
}

static void collect_under(Collector *self, Expr condition, Expr e)
{
    const Enclosing *outer = self->around;
    self->around = enclose_condition(self->rw.cx, outer, condition);
    rewrite_expr(&self->rw, e);
    self->around = outer;
}

static Expr collect_loads(Rewriter *rw, Expr e)
{
    Collector *self = (Collector *)rw;
    if (!e->reads_memory)
        return e;
    if (is_lazy_operand(e, 1) && e->args[0]->type.lanes == 1) {
        Expr negated = unary(rw->cx, OP_NOT, e->args[0]);
        rewrite_expr(rw, e->args[0]);
        collect_under(self, e->op == OP_OR ? negated : e->args[0], e->args[1]);
        if (e->op == OP_SELECT)
            collect_under(self, negated, e->args[2]);
        return e;
    }
    rewrite_operands(rw, e);
    if (e->op == OP_LOAD)
        note(self, e->buffer, operands_of(e), false);
    return e;
}

static void collect_header(Collector *self, Stmt s)
{
    rewrite_header(&self->rw, s);
    if (s->kind == STMT_STORE)
        note(self, s->store.buffer, s->store.indices, true);
    if (s->kind != STMT_REDUCE)
        return;
    EACH (value, s->reduce.values) {
        note(self, *value, (Exprs){0}, false);
        note(self, *value, (Exprs){0}, true);
    }
}

static Stmt collect_stmt(Rewriter *rw, Stmt s)
{
    Collector *self = (Collector *)rw;
    if (s->kind == STMT_SEQ)
        return rewrite_children(rw, s);
    const Enclosing *outer = self->around;
    collect_header(self, s);
    self->around = enclose(rw->cx, outer, s);
    if (s->kind == STMT_BLOCK)
        rewrite_stmt(rw, s->block.init);
    rewrite_stmt(rw, s->body);
    if (s->kind == STMT_IF && s->branch.otherwise) {
        self->around = enclose_condition(rw->cx, outer, unary(rw->cx, OP_NOT, s->branch.condition));
        rewrite_stmt(rw, s->branch.otherwise);
    }
    self->around = outer;
    return s;
}

Accesses collect_accesses(Ctx *cx, Stmt s, const Enclosing *around, Buffer buffer)
{
    Collector self = {{cx, .stmt = collect_stmt, .expr = collect_loads}, .wanted = buffer, .around = around};
    rewrite_stmt(&self.rw, s);
    return self.found;
}

Accesses header_accesses(Ctx *cx, Stmt s, const Enclosing *around)
{
    Collector self = {{cx, .expr = collect_loads}, .around = around};
    collect_header(&self, s);
    return self.found;
}

Accesses writes_among(Ctx *cx, Accesses accesses)
{
    Accesses writes = {0};
    EACH (access, accesses)
        if (access->is_write)
            PUSH(cx, &writes, *access);
    return writes;
}

const Enclosing *common_enclosing(const Enclosing *a, const Enclosing *b)
{
    while (a && b && a != b) {
        if (a->depth > b->depth)
            a = a->outer;
        else
            b = b->outer;
    }
    return a == b ? a : NULL;
}

const Enclosing *level_of(Accesses accesses)
{
    const Enclosing *level = accesses.at[0].around;
    EACH (access, accesses)
        level = common_enclosing(level, access->around);
    return level;
}

void vars_between(Ctx *cx, const Enclosing *inner, const Enclosing *outer, Exprs *vars)
{
    for (; inner && inner != outer; inner = inner->outer)
        if (inner->var)
            PUSH(cx, vars, inner->var);
}

void assume_between(Kernel *k, const Enclosing *inner, const Enclosing *outer, const Map *renamed)
{
    if (!inner || inner == outer)
        return;
    Ctx *cx = k->cx;
    const Map none = {0};
    renamed = renamed ? renamed : &none;
    assume_between(k, inner->outer, outer, renamed);
    if (inner->extent)
        assume_range(k->an, substitute(cx, inner->var, renamed), index_constant(cx, 0),
                     substitute(cx, inner->extent, renamed));
    if (inner->condition)
        assume(k->an, substitute(cx, inner->condition, renamed));
}

int assume_all_around(Kernel *k, const Enclosing *inner)
{
    int mark = facts_mark(k->an);
    assume_between(k, inner, NULL, NULL);
    return mark;
}

bool is_in_warp_op(const Enclosing *around)
{
    for (; around; around = around->outer)
        if (around->stmt && is_warp_op(around->stmt))
            return true;
    return false;
}
