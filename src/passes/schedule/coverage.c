/* Which elements a write has finished, and whether a read stays within them. */
#include "passes/schedule/touch.h"

Space space_inside(Schedule *sch, const Touch *touch, Place level)
{
    return loop_space(sch, loops_between(sch->cx, level, touch->place), touch->guards);
}

static Place unfinished_loop(Schedule *sch, const Touch *write, Place level)
{
    Places loops = loops_between(sch->cx, NULL, level);
    EACH (loop, loops)
        if (reduces_along(write, *loop))
            return *loop;
    return NULL;
}

/* The guard as a condition on the element, or NULL. */
static Expr guard_on_element(const Space *space, const Touch *write, Exprs element, Expr guard)
{
    Ctx *cx = space->cx;
    if (guard->is_data)
        return NULL;
    /* An element is written if the first of the instances that share it runs. */
    Expr first = guard;
    EACH (var, space->vars)
        if (!any_uses(write->indices, *var))
            first = replace_var(cx, first, *var, constant(cx, (*var)->type, 0));
    if (prove(space->an, first))
        return boolean(cx, true);
    Expr condition = first;
    for (int i = 0; i < element.count; i++)
        if (uses_any_var(write->indices.at[i], space->vars))
            condition = replace_expr(cx, condition, write->indices.at[i], element.at[i]);
    if (uses_any_var(condition, space->vars)) {
        Map inverse = invert_indices(space, write->indices, element);
        condition = substitute(cx, condition, &inverse);
    }
    return uses_any_var(condition, space->vars) ? NULL : condition;
}

/* Whether several iterations of the loop may write the same elements. One that also picks them, as a fused one does, is
 * looked into only for a partial block: the others are known to run their whole domain. */
static bool repeats_along(Schedule *sch, const Touch *write, Place level, Place loop)
{
    Expr var = loop->stmt->loop.var;
    if (reduces_along(write, loop) || !any_uses(write->indices, var))
        return !reduces_along(write, loop);
    if (!write->traits.is_partial || (is_int(loop->extent) && loop->extent->integer > 0))
        return false;
    focus_on(sch, write->place);
    Space space = space_inside(sch, write, level);
    return first_undetermined(&space, write->indices, EXPRS(sch->cx, var)) != NULL;
}

/* The condition that the loops which repeat the write run at all. NULL if that differs between elements. */
static Expr repeats_run(Schedule *sch, const Touch *write, Place level)
{
    Ctx *cx = sch->cx;
    Places loops = loops_between(cx, level, write->place);
    Expr condition = boolean(cx, true);
    EACH (loop, loops) {
        /* A loop of at most one iteration seems to fill its range, even where it has none. */
        Expr extent = (*loop)->extent;
        bool may_be_empty = is_int(extent) ? extent->integer <= 0 : varies_with(extent, loop_vars(cx, loops));
        if (!(may_be_empty && !reduces_along(write, *loop)) && !repeats_along(sch, write, level, *loop))
            continue;
        focus_on(sch, (*loop)->outer);
        condition = require_clause(sch, condition, less(cx, 0, extent));
    }
    return varies_with(condition, loop_vars(cx, loops)) ? NULL : condition;
}

bool find_written(Schedule *sch, const Touch *write, Place level, Written *written)
{
    Ctx *cx = sch->cx;
    written->condition = repeats_run(sch, write, level);
    focus_on(sch, write->place);
    Space space = space_inside(sch, write, level);
    Exprs unused = {0};
    if (!written->condition || unfinished_loop(sch, write, level) ||
        !fills_box(&space, write->indices, written->box, &unused))
        return false;
    written->element = index_stand_ins(cx, write->indices);
    EACH (guard, unused) {
        Expr condition = guard_on_element(&space, write, written->element, *guard);
        if (!condition)
            return false;
        written->condition = both(cx, written->condition, condition);
    }
    return true;
}

bool writes_all(Schedule *sch, const Touch *write, Exprs extents)
{
    Written written;
    if (!find_written(sch, write, NULL, &written))
        return false;
    focus_on(sch, NULL);
    for (int i = 0; i < extents.count; i++) {
        Range range = written.box[i];
        if (!equals_int(range.min, 0) || !prove(sch->an, less_equal(sch->cx, extents.at[i], range.extent)))
            return false;
        assume_range(sch->an, written.element.at[i], range.min, extents.at[i]);
    }
    return prove(sch->an, written.condition);
}

static bool is_in_range(Schedule *sch, const Space *space, Expr index, Range range)
{
    Ctx *cx = sch->cx;
    Expr offset = sub(cx, index, range.min);
    if (prove(sch->an, less_equal(cx, 0, offset)) && prove(sch->an, less(cx, offset, range.extent)))
        return true;
    Range hull = index_hull(space, index);
    return hull.min && prove(sch->an, less_equal(cx, range.min, hull.min)) &&
           prove(sch->an, less_equal(cx, add(cx, hull.min, hull.extent), add(cx, range.min, range.extent)));
}

bool is_covered(Schedule *sch, const Touch *write, const Touch *read)
{
    Ctx *cx = sch->cx;
    Place level = common_place(write->place, read->place);
    Written written;
    if (read < write || !find_written(sch, write, level, &written))
        return false;
    focus_on(sch, read->place);
    Space space = space_inside(sch, read, level);
    bool is_inside_box[MAX_RANK];
    /* Guards change how the analyzer spells what they limit, so they are assumed only where they are needed. */
    for (int i = 0; i < read->indices.count; i++)
        is_inside_box[i] =
            read->indices.at[i]->type.lanes == 1 && is_in_range(sch, &space, read->indices.at[i], written.box[i]);
    EACH (guard, read->guards)
        assume(sch->an, *guard);
    for (int i = 0; i < read->indices.count; i++) {
        Expr index = read->indices.at[i];
        if (index->type.lanes > 1)
            return false;
        assume(sch->an, is_below(cx, index, read->buffer->shape.at[i]));
        if (!is_inside_box[i] && !is_in_range(sch, &space, index, written.box[i]))
            return false;
    }
    Map element = pair_up(cx, written.element, read->indices);
    Exprs clauses = clauses_of(cx, substitute(cx, written.condition, &element));
    EACH (clause, clauses)
        if (find_expr(read->guards, *clause) < 0 && !prove(sch->an, *clause))
            return false;
    return true;
}

void require_finished(Schedule *sch, const Touch *write, const Touch *read)
{
    Ctx *cx = sch->cx;
    if (read < write)
        refuse(sch, "%s reads '%s' before %s writes it", toucher_name(cx, read), read->buffer->name,
               toucher_name(cx, write));
    Place loop = unfinished_loop(sch, write, common_place(write->place, read->place));
    if (loop)
        refuse(sch, "%s reads '%s' inside the loop '%s', where %s has not finished its reduction",
               toucher_name(cx, read), read->buffer->name, loop->stmt->loop.var->name, toucher_name(cx, write));
}

void require_handed_over(Schedule *sch, const Touch *write, const Touch *read)
{
    require_finished(sch, write, read);
    if (!is_covered(sch, write, read))
        refuse(sch, "%s may read elements of '%s' that %s does not write in the same iteration",
               toucher_name(sch->cx, read), read->buffer->name, toucher_name(sch->cx, write));
}

void require_intermediate(Schedule *sch, Touches touches, Stmt block, Buffer buffer)
{
    Ctx *cx = sch->cx;
    Block own = traits_of(sch, block)->block;
    if (is_param(sch, buffer))
        refuse(sch, "block \"%s\" writes '%s', which is an output of the function", block->block.name, buffer->name);
    const Touch *write = sole_write(touches);
    EACH (touch, touches)
        if (touch->is_write && !is_by(touch, own))
            refuse(sch, "%s also writes '%s'", toucher_name(cx, touch), buffer->name);
    if (!write)
        refuse(sch, "block \"%s\" does not give each element of '%s' one value", block->block.name, buffer->name);
    EACH (touch, touches)
        if (!is_by(touch, own))
            require_finished(sch, write, touch);
}
