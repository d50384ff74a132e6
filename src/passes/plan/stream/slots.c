#include "passes/plan/stream/slots.h"

bool has_symbolic_digits(Iters iters)
{
    for (int i = 1; i < iters.count; i++)
        if (!is_int(iters.at[i].extent))
            return true;
    return false;
}

void name_digits(Builder *b, Iters iters, Expr position, Map *place)
{
    place_iters(b->k.cx, iters, position, place);
    EACH (iter, iters)
        map_put(b->k.cx, place, iter->var, name_index(b, iter->var->name, map_get(place, iter->var)));
}

Slots new_slots(Builder *b, Iters iters, int count, Expr stride)
{
    Slots slots = {iters, count, .stride = stride};
    /* The step is also computed in calls whose space is empty. */
    Iters divisors = copy_iters(b->k.cx, iters);
    EACH (iter, divisors)
        iter->extent = maximum(b->k.cx, iter->extent, 1);
    if (has_symbolic_digits(iters) && count > 1)
        name_digits(b, divisors, stride, &slots.step);
    return slots;
}

/* Adds the step, with carries. */
static void advance(Builder *b, const Slots *slots, Map *place)
{
    Ctx *cx = b->k.cx;
    Expr carry = index_constant(cx, 0);
    for (int i = slots->iters.count - 1; i >= 0; i--) {
        Iter iter = slots->iters.at[i];
        Expr sum = add(cx, add(cx, (Expr)map_get(place, iter.var), (Expr)map_get(&slots->step, iter.var)), carry);
        Expr wraps = i > 0 ? less_equal(cx, iter.extent, sum) : boolean(cx, false);
        carry = cast(cx, TYPE(I64), wraps);
        map_put(cx, place, iter.var,
                name_index(b, iter.var->name, if_then_else(cx, wraps, sub(cx, sum, iter.extent), sum)));
    }
}

Stmt fill_slots(Builder *b, const Slots *slots, Expr first, Stmt before, FetchedOutputs work)
{
    Ctx *cx = b->k.cx;
    Iters iters = slots->iters;
    bool carries = has_symbolic_digits(iters);
    int names = b->prelude.count;
    Map place = {0};
    Stmts loads = {0}, steps = {0};
    for (int slot = 0; slot < slots->count; slot++) {
        Expr position = add(cx, first, mul(cx, slots->stride, slot));
        if (!carries)
            place_iters(cx, iters, position, &place);
        else if (slot == 0)
            name_digits(b, iters, position, &place);
        else
            advance(b, slots, &place);
        Expr is_inside = carries ? less(cx, (Expr)map_get(&place, iters.at[0].var), iters.at[0].extent)
                                 : less(cx, position, volume(cx, iters));
        map_put(cx, &place, work.fetch.slot, index_constant(cx, slot));
        PUSH(cx, &loads, substitute_stmt(cx, SEQ(cx, before, issue_early_fetch(b, &work.fetch, is_inside)), &place));
        PUSH(cx, &steps, guarded(cx, is_inside, substitute_stmt(cx, work.stores, &place)));
    }
    return with_names_since(b, names, SEQ(cx, seq(cx, loads), seq(cx, steps)));
}
