#include "passes/analysis/variance.h"

enum { MAX_PADDED_TRIPS = 1 << 20 };

bool differs_by_thread(const Variance *variance, Expr e)
{
    if (!e->reads_memory)
        return uses_any_var(e, variance->vars);
    if (e->op == OP_SHUFFLE_XOR || (e->op == OP_LOAD && has_buffer(variance->buffers, e->buffer)))
        return true;
    for (int i = 0; i < e->count; i++)
        if (differs_by_thread(variance, e->args[i]))
            return true;
    return false;
}

static bool spread(Stmt s, void *data)
{
    Variance *variance = data;
    Ctx *cx = variance->kernel->cx;
    if (s->kind == STMT_LET && find_expr(variance->vars, s->let.var) < 0 && differs_by_thread(variance, s->let.value))
        PUSH(cx, &variance->vars, s->let.var);
    bool differs = control_of(s) && differs_by_thread(variance, control_of(s));
    if (s->kind == STMT_STORE) {
        differs = differs_by_thread(variance, s->store.value);
        EACH (index, s->store.indices)
            differs |= differs_by_thread(variance, *index);
    }
    Buffers written = differs ? footprint(cx, s).written : (Buffers){0};
    EACH (buffer, written)
        if (is_private(*buffer))
            add_buffer(cx, &variance->buffers, *buffer);
    return true;
}

Variance find_variance(Kernel *k, Stmt body)
{
    Variance variance = {k, axis_vars(k, AXIS_THREAD_X, AXIS_THREAD_Z), {0}};
    for (int known = -1; known < variance.vars.count + variance.buffers.count;) {
        known = variance.vars.count + variance.buffers.count;
        visit_stmts(k->cx, body, spread, &variance);
    }
    return variance;
}

Expr longest_extent(const Variance *variance, Expr extent)
{
    Kernel *k = variance->kernel;
    Ctx *cx = k->cx;
    int64_t largest = bounds(k->an, extent).high;
    if (largest <= MAX_PADDED_TRIPS)
        return index_constant(cx, largest);
    /* The first or the last thread usually has the most to do. */
    for (int is_last = 0; is_last < 2 && !extent->is_data; is_last++) {
        Expr longest = extent;
        for (Axis axis = AXIS_THREAD_X; axis <= AXIS_THREAD_Z; axis++)
            if (!is_int(k->index[axis]))
                longest = replace_var(cx, longest, k->index[axis], mul(cx, sub(cx, k->extent[axis], 1), is_last));
        if (prove(k->an, less_equal(cx, extent, longest)))
            return simplify(k->an, longest);
    }
    return NULL;
}
