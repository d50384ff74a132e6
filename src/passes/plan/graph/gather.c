/* Where many iterations add into one element, lets each element collect its own terms. */
#include "passes/analysis/injective.h"
#include "passes/plan/graph/reading.h"
#include "passes/plan/graph/stage.h"

static void set_index(Ctx *cx, Update *update, int dimension, Expr index)
{
    EACH (target, update->targets) {
        Exprs indices = exprs_from(cx, (*target)->args, (*target)->count);
        indices.at[dimension] = index;
        Expr element = load(cx, (*target)->buffer, indices);
        EACH (value, update->values)
            *value = replace_expr(cx, *value, *target, element);
        *target = element;
    }
}

static bool is_longer(Expr extent, Expr other)
{
    return is_int(other) && (!is_int(extent) || extent->integer > other->integer);
}

/* Of an index such as 2 * y + tap, the term with the longer iterator. Its atom is NULL for any other index. */
static Term sliding_term(Kernel *k, Iters iters, Expr index)
{
    Sum sum = as_sum(k->cx, index);
    Term longest = {0};
    int count = 0;
    EACH (term, sum.terms) {
        const Iter *iter = find_iter(iters, term->atom);
        if (!iter && !is_size(k, term->atom))
            return (Term){0};
        count += iter != NULL;
        if (iter && (!longest.atom || is_longer(iter->extent, find_iter(iters, longest.atom)->extent)))
            longest = *term;
    }
    return count == 2 ? longest : (Term){0};
}

/* `element` takes the place of the term's iterator, which follows from it and the rest of the index. */
static void solve_for(Ctx *cx, Iters iters, Update *update, Expr index, Term term, Iter element)
{
    Iter *iter = find_iter(iters, term.atom);
    Expr multiple = sub(cx, element.var, replace_var(cx, index, iter->var, index_constant(cx, 0)));
    Expr value = floordiv(cx, multiple, term.coefficient);
    Expr exists = both(cx, equal(cx, floormod(cx, multiple, term.coefficient), 0), is_below(cx, value, iter->extent));
    EACH (e, update->targets)
        *e = replace_var(cx, *e, iter->var, value);
    EACH (e, update->values)
        *e = replace_var(cx, *e, iter->var, value);
    update->condition = both(cx, exists, replace_var(cx, update->condition, iter->var, value));
    *iter = element;
}

static bool tells_its_iters_apart(Kernel *k, Iters iters, Expr index)
{
    Exprs used = vars_of(k->cx, iters_used_by(k->cx, iters, index));
    int mark = facts_mark(k->an);
    assume_iters(k->cx, k->an, iters);
    bool holds = !used.count || (!index->is_data && determines(k, EXPRS(k->cx, index), used, used));
    forget_since(k->an, mark);
    return holds;
}

void gather_terms(Kernel *k, Iters *iters, Update *update, bool may_search)
{
    Ctx *cx = k->cx;
    Expr first = update->targets.at[0];
    EACH (target, update->targets)
        if (!same_exprs(operands_of(*target), operands_of(first)) ||
            !same_exprs((*target)->buffer->shape, first->buffer->shape))
            return;
    for (int d = 0; d < first->count; d++) {
        Expr index = update->targets.at[0]->args[d];
        Term term = sliding_term(k, *iters, index);
        if ((!term.atom && !may_search) || tells_its_iters_apart(k, *iters, index))
            continue;
        Expr extent = simplify(k->an, cast(cx, TYPE(I64), first->buffer->shape.at[d]));
        Iter element = new_iter(cx, term.atom ? term.atom->name : "element", extent);
        set_index(cx, update, d, element.var);
        if (term.atom) {
            solve_for(cx, *iters, update, index, term, element);
        } else {
            PUSH(cx, iters, element);
            /* The condition may hold where no branch comes to the index. */
            Expr is_reached = both(cx, is_defined(cx, index), equal(cx, index, element.var));
            update->condition = both(cx, update->condition, is_reached);
        }
    }
}
