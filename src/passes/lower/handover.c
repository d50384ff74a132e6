#include "passes/lower/handover.h"

#include "passes/analysis/conflict.h"
#include "passes/analysis/injective.h"
#include "passes/analysis/region.h"
#include "passes/analysis/variance.h"

typedef struct {
    Kernel *kernel;
    Stmt body;
    Map values;        /* of the LETs */
    Map anchors;       /* of those that have been asked for */
    Variance variance; /* found when it is first needed */
} Checker;

/* The index without what is loaded from memory and added to it. */
static Expr anchor_of(Checker *self, Expr e)
{
    Ctx *cx = self->kernel->cx;
    Expr value = e->op == OP_VAR ? map_get(&self->values, e) : NULL;
    if (value && !map_get(&self->anchors, e))
        map_put(cx, &self->anchors, e, simplify(self->kernel->an, anchor_of(self, value)));
    if (value)
        return map_get(&self->anchors, e);
    if (!is_integer(e->type))
        return index_constant(cx, 0);
    if (!e->is_data)
        return cast(cx, TYPE(I64), e);
    if (e->op == OP_CAST)
        return anchor_of(self, e->args[0]);
    if (e->op == OP_ADD || e->op == OP_SUB || (e->op == OP_MUL && !(e->args[0]->is_data && e->args[1]->is_data)))
        return binary(cx, e->op, anchor_of(self, e->args[0]), anchor_of(self, e->args[1]));
    return index_constant(cx, 0);
}

static const Enclosing *outermost_loop_on(const Enclosing *level, Axis axis)
{
    const Enclosing *found = NULL;
    for (; level; level = level->outer)
        if (level->stmt && is_bound_loop(level->stmt) && level->stmt->loop.axis == axis)
            found = level;
    return found;
}

static bool follow_differently(Checker *self, const Access *write, const Access *read, Expr thread)
{
    Kernel *k = self->kernel;
    for (int d = 0; d < write->indices.count; d++) {
        Expr written = anchor_of(self, write->indices.at[d]), wanted = anchor_of(self, read->indices.at[d]);
        if (written != wanted && uses_var(simplify(k->an, sub(k->cx, wanted, written)), thread))
            return true;
    }
    return false;
}

/* Where several threads write one element, each is meant to have a copy of its own. */
static bool has_one_writer(Checker *self, const Access *write, Expr thread)
{
    Kernel *k = self->kernel;
    if (!any_is_data(write->indices))
        return determines(k, write->indices, EXPRS(k->cx, thread), EXPRS(k->cx, thread));
    if (!self->variance.kernel)
        self->variance = find_variance(k, self->body);
    EACH (index, write->indices)
        if (differs_by_thread(&self->variance, *index))
            return true;
    return false;
}

static bool may_meet(Kernel *k, const Access *write, const Access *read)
{
    const Enclosing *common = common_enclosing(write->around, read->around);
    int mark = assume_all_around(k, common);
    bool meets = may_conflict(k, write, read, common, SAME_ITERATION);
    forget_since(k->an, mark);
    return meets;
}

/* Whether the thread itself has written what the last of the accesses reads, in `loop` or since. */
static bool is_own(Kernel *k, Accesses accesses, const Enclosing *loop)
{
    int first = 0;
    while (common_enclosing(accesses.at[first].around, loop) != loop)
        first++;
    Accesses since = writes_among(k->cx, (Accesses){accesses.at + first, accesses.count - first, 0});
    PUSH(k->cx, &since, LAST(accesses));
    return is_fresh(k, since, level_of(since));
}

static void check_last_read(Checker *self, Accesses accesses, Axis axis)
{
    Kernel *k = self->kernel;
    const Access *read = &LAST(accesses);
    const Enclosing *reading_loop = outermost_loop_on(read->around, axis);
    for (int i = accesses.count - 2; i >= 0; i--) {
        const Access *write = &accesses.at[i];
        const Enclosing *loop = write->is_write ? outermost_loop_on(write->around, axis) : NULL;
        if (!loop || loop == reading_loop || !follow_differently(self, write, read, k->index[axis]) ||
            !has_one_writer(self, write, k->index[axis]) || !may_meet(k, write, read))
            continue;
        if (is_own(k, accesses, loop))
            return;
        fail(k->cx, read->loc,
             "'%s' is local, but this may read an element that another thread wrote, on line %d: make it shared",
             read->buffer->name, write->loc.line);
    }
}

void check_handovers(Kernel *k, Stmt body)
{
    Checker self = {k, body, .values = {0}};
    Stmts bindings = find_stmts(k->cx, body, STMT_LET);
    EACH (binding, bindings)
        map_put(k->cx, &self.values, (*binding)->let.var, (*binding)->let.value);
    Stmts allocations = find_stmts(k->cx, body, STMT_ALLOC);
    EACH (s, allocations) {
        if ((*s)->alloc->scope != SCOPE_LOCAL || !find_stmt(k->cx, *s, is_bound_loop))
            continue;
        Accesses accesses = collect_accesses(k->cx, (*s)->body, NULL, (*s)->alloc);
        for (int count = 1; count <= accesses.count; count++)
            for (Axis axis = AXIS_THREAD_X; axis <= AXIS_THREAD_Z && !accesses.at[count - 1].is_write; axis++)
                if (!is_int(k->index[axis]))
                    check_last_read(&self, (Accesses){accesses.at, count, 0}, axis);
    }
}
