/* Whether a loop can be bound inside another on the same axis. Each step checks this. */
#include "passes/schedule/touch.h"

typedef struct {
    Schedule *sch;
    Stmt outer;
    Exprs varying; /* the outer loop's variable, and those that follow from it */
    bool is_guarded;
} Nesting;

static void note_varying(Nesting *nesting, Expr var, Expr value)
{
    if (uses_any_var(value, nesting->varying))
        PUSH(nesting->sch->cx, &nesting->varying, var);
}

static bool are_all_inside(Touches touches, Place loop)
{
    EACH (touch, touches)
        if (!is_inside(touch->place, loop))
            return false;
    return true;
}

static bool leaves_private_values(Schedule *sch, Stmt loop)
{
    Buffers written = footprint(sch->cx, loop).written;
    EACH (buffer, written)
        if (has_copies_along(*buffer, loop->loop.axis) &&
            !are_all_inside(touches_of(sch, *buffer), loop_place(sch, loop->loop.var)))
            return true;
    return false;
}

static void check_takes_over(const Nesting *nesting, Stmt inner)
{
    Schedule *sch = nesting->sch;
    Stmt outer = nesting->outer;
    bool depends = nesting->is_guarded;
    EACH (var, nesting->varying)
        depends = depends || stmt_uses_var(sch->cx, inner, *var);
    focus_on(sch, NULL);
    const char *problem = NULL;
    if (!is_thread_axis(outer->loop.axis) && !equals_int(inner->loop.extent, 1))
        problem = "only threadIdx can share out the inner one's work";
    else if (!prove(sch->an, less_equal(sch->cx, inner->loop.extent, outer->loop.extent)))
        problem = "the inner one may be longer";
    else if (depends && !equals_int(outer->loop.extent, 1))
        problem = "the inner one depends on the outer one";
    else if (!equals_int(outer->loop.extent, 1) && leaves_private_values(sch, inner))
        problem = "each thread would get only a part of a buffer that is its own";
    if (problem)
        refuse(sch, "the loops '%s' and '%s' would be the same %s, but %s", outer->loop.var->name,
               inner->loop.var->name, axis_name(outer->loop.axis), problem);
}

static void check_inside_axis(Nesting nesting, Stmt s)
{
    if (!s || s->kind == STMT_STORE)
        return;
    const Map *bound_at = &nesting.sch->bound_at;
    if (is_bound_loop(s) && s->loop.axis == nesting.outer->loop.axis &&
        (map_get(bound_at, s->loop.var) || map_get(bound_at, nesting.outer->loop.var)))
        check_takes_over(&nesting, s);
    Expr control = control_of(s);
    nesting.is_guarded |= control && uses_any_var(control, nesting.varying);
    if (s->kind == STMT_LET)
        note_varying(&nesting, s->let.var, s->let.value);
    for (int i = 0; s->kind == STMT_BLOCK && i < s->block.iters.count; i++)
        note_varying(&nesting, s->block.iters.at[i].var, s->block.iters.at[i].binding);
    for (int i = 0; s->kind == STMT_SEQ && i < s->seq.count; i++)
        check_inside_axis(nesting, s->seq.at[i]);
    check_inside_axis(nesting, s->kind == STMT_BLOCK ? s->block.init : s->kind == STMT_IF ? s->branch.otherwise : NULL);
    check_inside_axis(nesting, s->body);
}

static bool check_outer_loop(Stmt s, void *data)
{
    Schedule *sch = data;
    Stmt bound = is_loop_of_kind(s, LOOP_VECTORIZED) ? find_stmt(sch->cx, s, is_bound_loop) : NULL;
    if (bound)
        refuse(sch, "the loop '%s' would be bound inside the vectorized loop '%s'", bound->loop.var->name,
               s->loop.var->name);
    if (is_bound_loop(s))
        check_inside_axis((Nesting){sch, s, EXPRS(sch->cx, s->loop.var), false}, s->body);
    return true;
}

void check_nested_axes(Schedule *sch)
{
    if (sch->bound_at.entries.count)
        visit_stmts(sch->cx, sch->draft.body, check_outer_loop, sch);
}
