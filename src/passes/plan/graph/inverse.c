#include "passes/plan/graph/inverse.h"

#include "passes/analysis/space.h"

Preimage preimage_of(Kernel *k, Iters iters, Expr element, Exprs wanted)
{
    Ctx *cx = k->cx;
    Exprs indices = operands_of(element);
    if (any_is_data(indices))
        return (Preimage){0};
    Space space = {cx, k->an, .vars = vars_of(cx, iters)};
    EACH (iter, iters)
        PUSH(cx, &space.extents, iter->extent);
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, iters);
    Preimage result = {true, invert_indices(&space, indices, wanted), boolean(cx, true)};
    forget_since(k->an, mark);
    if (first_unknown(&result.point, space.vars))
        return (Preimage){0};
    /* The point's indices may divide by the extents. */
    EACH (iter, iters)
        result.exists = both(cx, result.exists, less(cx, 0, iter->extent));
    EACH (iter, iters) {
        Expr value = map_get(&result.point, iter->var);
        result.exists = both(cx, result.exists, is_below(cx, value, iter->extent));
    }
    for (int d = 0; d < indices.count; d++)
        result.exists = both(cx, result.exists, equal(cx, substitute(cx, indices.at[d], &result.point), wanted.at[d]));
    return result;
}

Inverse invert_output(Kernel *k, const Stage *stage, Expr target)
{
    Ctx *cx = k->cx;
    Inverse inverse = {.element = index_stand_ins(cx, operands_of(target))};
    inverse.source = preimage_of(k, stage->spatial, target, inverse.element);
    if (!inverse.source.is_known)
        return inverse;
    int mark = facts_mark(k->an);
    for (int d = 0; d < target->count; d++)
        assume_range(k->an, inverse.element.at[d], index_constant(cx, 0),
                     cast(cx, TYPE(I64), target->buffer->shape.at[d]));
    inverse.source.exists = simplify(k->an, inverse.source.exists);
    EACH (entry, inverse.source.point.entries)
        entry->value = simplify(k->an, entry->value);
    forget_since(k->an, mark);
    return inverse;
}

bool may_share_target(Kernel *k, const Stage *stage, const Output *output)
{
    return !is_size(k, output->guard) && !invert_output(k, stage, output->target).source.is_known;
}

static Expr with_indices(Ctx *cx, const Inverse *inverse, Expr e, Expr element)
{
    Map indices = {0};
    for (int d = 0; d < element->count && e->var_mask; d++)
        map_put(cx, &indices, inverse->element.at[d], element->args[d]);
    return substitute(cx, e, &indices);
}

Expr at_element(Ctx *cx, const Inverse *inverse, Expr e, Expr element)
{
    return with_indices(cx, inverse, substitute(cx, e, &inverse->source.point), element);
}

Expr reaches(Ctx *cx, const Inverse *inverse, Expr element)
{
    return with_indices(cx, inverse, inverse->source.exists, element);
}

bool overwrites(Kernel *k, const Stage *later, const Output *by, const Stage *earlier, const Output *output)
{
    Ctx *cx = k->cx;
    Inverse inverse = by->guard->is_data ? (Inverse){0} : invert_output(k, later, by->target);
    if (!inverse.source.is_known)
        return false;
    Expr is_stored =
        both(cx, reaches(cx, &inverse, output->target), at_element(cx, &inverse, by->guard, output->target));
    return holds_throughout(k, earlier->spatial, output->guard, is_stored);
}
