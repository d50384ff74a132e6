#include "passes/plan/iters.h"

Iter new_iter(Ctx *cx, const char *name, Expr extent)
{
    return (Iter){new_index(cx, name), extent};
}

Iters copy_iters(Ctx *cx, Iters iters)
{
    return joined_iters(cx, (Iters){0}, iters);
}

Iters joined_iters(Ctx *cx, Iters outer, Iters inner)
{
    outer.capacity = 0;
    EACH (iter, inner)
        PUSH(cx, &outer, *iter);
    return outer;
}

Iter *find_iter(Iters iters, Expr var)
{
    EACH (iter, iters)
        if (iter->var == var)
            return iter;
    return NULL;
}

Iters iters_used_by(Ctx *cx, Iters iters, Expr e)
{
    Iters used = {0};
    EACH (iter, iters)
        if (uses_var(e, iter->var))
            PUSH(cx, &used, *iter);
    return used;
}

Iters sorted_by_pace(Ctx *cx, Iters iters, double *paces)
{
    Iters sorted = copy_iters(cx, iters);
    for (int i = 1; i < sorted.count; i++) {
        double pace = paces[i];
        int at = i;
        for (; at > 0 && paces[at - 1] < pace; at--) {
            sorted.at[at] = sorted.at[at - 1];
            paces[at] = paces[at - 1];
        }
        sorted.at[at] = iters.at[i];
        paces[at] = pace;
    }
    return sorted;
}

bool pair_iters(Ctx *cx, Iters from, Iters to, Map *place)
{
    for (int i = 0; i < from.count && from.count == to.count; i++) {
        if (from.at[i].extent != to.at[i].extent)
            return false;
        map_put(cx, place, from.at[i].var, to.at[i].var);
    }
    return from.count == to.count;
}

Exprs vars_of(Ctx *cx, Iters iters)
{
    Exprs vars = {0};
    EACH (iter, iters)
        PUSH(cx, &vars, iter->var);
    return vars;
}

Expr volume(Ctx *cx, Iters iters)
{
    Expr product = index_constant(cx, 1);
    EACH (iter, iters)
        product = mul(cx, product, iter->extent);
    return product;
}

void assume_iter(Ctx *cx, Analyzer *an, Iter iter)
{
    assume_range(an, iter.var, index_constant(cx, 0), iter.extent);
}

void assume_iters(Ctx *cx, Analyzer *an, Iters iters)
{
    EACH (iter, iters)
        assume_iter(cx, an, *iter);
}

bool holds_throughout(Kernel *k, Iters iters, Expr given, Expr claim)
{
    int mark = facts_mark(k->an);
    assume_iters(k->cx, k->an, iters);
    assume(k->an, given);
    bool holds = prove(k->an, claim);
    forget_since(k->an, mark);
    return holds;
}

Stmt in_loops(Ctx *cx, Iters iters, Stmt body)
{
    for (int i = iters.count - 1; i >= 0; i--)
        body = for_loop(cx, LOOP_SERIAL, iters.at[i].var, iters.at[i].extent, body);
    return body;
}

void place_iters(Ctx *cx, Iters iters, Expr position, Map *place)
{
    for (int i = iters.count - 1; i > 0; i--) {
        /* An empty space has no position, but the code for it is still made. */
        Expr extent = equals_int(iters.at[i].extent, 0) ? index_constant(cx, 1) : iters.at[i].extent;
        map_put(cx, place, iters.at[i].var, floormod(cx, position, extent));
        position = floordiv(cx, position, extent);
    }
    if (iters.count)
        map_put(cx, place, iters.at[0].var, position);
}

Expr linear_position(Ctx *cx, Iters iters)
{
    Expr position = index_constant(cx, 0);
    EACH (iter, iters)
        position = add(cx, mul(cx, position, iter->extent), iter->var);
    return position;
}

/* The expressions with `whole` in the place of the two; empty if that would change one. */
static Exprs over_one_iter(Kernel *k, Iter outer, Iter inner, Iter whole, Exprs uses)
{
    Ctx *cx = k->cx;
    Map along_inner = {0};
    map_put(cx, &along_inner, outer.var, index_constant(cx, 0));
    map_put(cx, &along_inner, inner.var, whole.var);
    Expr position = add(cx, mul(cx, outer.var, inner.extent), inner.var);
    Exprs result = substitute_all(cx, uses, &along_inner);
    for (int i = 0; i < uses.count; i++)
        if (simplify(k->an, replace_var(cx, result.at[i], whole.var, position)) != simplify(k->an, uses.at[i]))
            return (Exprs){0};
    return result;
}

Iters coalesce(Kernel *k, Iters iters, Exprs *uses)
{
    Ctx *cx = k->cx;
    Iters result = {0};
    EACH (inner, iters) {
        PUSH(cx, &result, *inner);
        if (result.count == 1)
            continue;
        Iter outer = result.at[result.count - 2];
        Iter whole = new_iter(cx, inner->var->name, simplify(k->an, mul(cx, outer.extent, inner->extent)));
        int mark = facts_mark(k->an);
        assume_iters(cx, k->an, (Iters){(Iter[]){outer, *inner}, 2, 0});
        Exprs merged = over_one_iter(k, outer, *inner, whole, *uses);
        forget_since(k->an, mark);
        if (merged.count < uses->count)
            continue;
        *uses = merged;
        result.at[--result.count - 1] = whole;
    }
    return result;
}

Expr stride_along(Kernel *k, Expr index, Expr var)
{
    Ctx *cx = k->cx;
    Expr step = simplify(k->an, sub(cx, replace_var(cx, index, var, add(cx, var, 1)), index));
    return is_size(k, step) ? step : NULL;
}

void collect_loads(Ctx *cx, Expr e, Exprs *loads)
{
    if (!e->reads_memory || (e->op == OP_LOAD && find_expr(*loads, e) >= 0))
        return;
    for (int i = 0; i < e->count; i++)
        collect_loads(cx, e->args[i], loads);
    if (e->op == OP_LOAD && e->buffer->scope == SCOPE_GLOBAL)
        PUSH(cx, loads, e);
}

Exprs global_loads(Ctx *cx, Exprs exprs)
{
    Exprs loads = {0};
    EACH (e, exprs)
        collect_loads(cx, *e, &loads);
    return loads;
}

Exprs output_exprs(Ctx *cx, Outputs outputs)
{
    Exprs exprs = {0};
    EACH (output, outputs) {
        PUSH(cx, &exprs, output->target);
        PUSH(cx, &exprs, output->value);
        PUSH(cx, &exprs, output->guard);
    }
    return exprs;
}

Outputs outputs_from(Ctx *cx, Exprs exprs)
{
    Outputs outputs = {0};
    for (int i = 0; i + OUTPUT_EXPRS <= exprs.count; i += OUTPUT_EXPRS)
        PUSH(cx, &outputs,
             (Output){exprs.at[i + OUTPUT_TARGET], exprs.at[i + OUTPUT_VALUE], exprs.at[i + OUTPUT_GUARD]});
    return outputs;
}

Outputs copy_outputs(Ctx *cx, Outputs outputs)
{
    return outputs_from(cx, output_exprs(cx, outputs));
}

Outputs substitute_outputs(Ctx *cx, Outputs outputs, const Map *values)
{
    return outputs_from(cx, substitute_all(cx, output_exprs(cx, outputs), values));
}
