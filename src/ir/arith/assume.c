/* Turns ranges, conditions and statements into facts. */
#include "base/integer.h"
#include "ir/arith/analyzer.h"
#include "ir/walk.h"

#include <stdlib.h>

/* Chains of LETs must not grow without end. */
enum { MAX_INLINED_SIZE = 512 };

/* A limit on Cast(int64, x) is one on x. */
static Expr limited_expr(Expr atom)
{
    return atom->op == OP_CAST && atom->type.scalar == SCALAR_I64 && has_sum(atom->args[0]) ? atom->args[0] : atom;
}

static void assume_within(Analyzer *an, Expr atom, Interval limit)
{
    Interval known = expr_range(an, atom);
    if (limit.low <= known.low && limit.high >= known.high)
        return;
    push_fact(an, (Fact){FACT_LIMIT, limited_expr(atom), .limit = limit, .divisor = 1});
    if (limit.low > 0 && atom->op == OP_MAX && !atom->is_data && equals_int(atom->args[1], 0))
        assume(an, less_equal(an->cx, limit.low, atom->args[0]));
    if (limit.low <= 0 || atom->op != OP_MUL || atom->is_data)
        return;
    /* No factor of a positive product is 0. */
    for (int i = 0; i < atom->count; i++)
        if (expr_range(an, atom->args[i]).low == 0)
            assume_within(an, atom->args[i], (Interval){1, INT64_MAX});
}

static void assume_reduced(Analyzer *an, Sum reduced)
{
    for (int i = 0; i < reduced.terms.count; i++) {
        Term term = reduced.terms.at[i];
        int64_t others = rough_range(an, without_term(an->cx, reduced, i)).high;
        if (others == INT64_MAX)
            continue;
        int64_t most = floor_div(others, llabs(term.coefficient));
        assume_within(an, term.atom, term.coefficient < 0 ? (Interval){INT64_MIN, most} : (Interval){-most, INT64_MAX});
    }
    if (reduced.terms.count > 1)
        push_fact(an, (Fact){FACT_RELATION, .sum = reduced});
}

static void assume_nonnegative(Analyzer *an, Sum sum)
{
    if (!sum.is_lost && rough_range(an, sum).low < 0)
        assume_reduced(an, reduce_inequality(an, sum));
}

/* x % c == 0 */
static void assume_multiple(Analyzer *an, Sum zero)
{
    Expr atom = term_at(zero, 0).atom;
    if (zero.terms.count == 1 && !zero.constant && atom->op == OP_FLOORMOD && is_int(atom->args[1]) &&
        atom->args[1]->integer > 0)
        push_fact(
            an, (Fact){FACT_LIMIT, limited_expr(atom->args[0]), .limit = UNBOUNDED, .divisor = atom->args[1]->integer});
}

static void assume_comparison(Analyzer *an, Expr e)
{
    if ((e->op == OP_LT || e->op == OP_LE) && !e->is_data && e->args[0]->type.scalar == SCALAR_I64) {
        /* Simplifying left it regrouped and reduced. */
        Sum right = regrouped(an, e->args[1]);
        assume_reduced(an, offset_by(subtract_sums(an->cx, right, regrouped(an, e->args[0])), e->op == OP_LT ? -1 : 0));
        return;
    }
    Sum difference = difference_of(an, e);
    Sum opposite = negate_sum(an->cx, difference);
    if (e->op == OP_NE) {
        if (is_nonnegative(an, difference))
            assume_nonnegative(an, offset_by(difference, -1));
        else if (is_nonnegative(an, opposite))
            assume_nonnegative(an, offset_by(opposite, -1));
        return;
    }
    assume_nonnegative(an, offset_by(difference, e->op == OP_LT ? -1 : 0));
    if (e->op == OP_EQ) {
        assume_nonnegative(an, opposite);
        assume_multiple(an, difference);
    }
}

static void assume_truth(Analyzer *an, Expr condition, bool value)
{
    push_fact(an, (Fact){FACT_LIMIT, condition, .limit = {value, value}, .divisor = 1});
}

void assume_simplified(Analyzer *an, Expr condition)
{
    Op op = condition->op;
    if (condition->type.lanes != 1)
        return;
    if (op == OP_AND) {
        assume_simplified(an, condition->args[0]);
        assume_simplified(an, condition->args[1]);
    }
    if (op == OP_AND || condition->reads_memory)
        return;
    bool compares_sums = (op == OP_EQ || op == OP_NE || op == OP_LT || op == OP_LE) && has_sum(condition->args[0]);
    if (compares_sums)
        assume_comparison(an, condition);
    if (compares_sums && op == OP_NE)
        assume_truth(an, equal(an->cx, condition->args[0], condition->args[1]), false);
    assume_truth(an, op == OP_NOT ? condition->args[0] : condition, op != OP_NOT);
}

void assume(Analyzer *an, Expr condition)
{
    assume_simplified(an, simplify(an, condition));
}

static bool is_stable(Expr e, Expr var)
{
    return !e->reads_memory && !uses_var(e, var);
}

/* Lost if there is none. */
static Sum constant_bound(Analyzer *an, Expr e, bool is_upper)
{
    Interval range = bounds(an, e);
    return constant_sum(is_upper ? range.high : range.low);
}

/* The sum of `e` if it keeps its value while `var` lives, or else a constant bound on one side. */
static Sum lasting_bound(Analyzer *an, Expr e, Expr var, bool is_upper)
{
    if (has_sum(e) && is_stable(e, var) && is_exact_sum(an, normal_sum(an, e)) && !uses_var(simplify(an, e), var))
        return normal_sum(an, e);
    return constant_bound(an, e, is_upper);
}

bool is_inlined(Expr var, Expr value)
{
    bool is_whole = is_integer(var->type) || var->type.scalar == SCALAR_BOOL;
    return is_whole && !var->is_data && !value->is_data && value->size <= MAX_INLINED_SIZE && !uses_var(value, var);
}

void assume_range(Analyzer *an, Expr var, Expr min, Expr extent)
{
    Ctx *cx = an->cx;
    /* The range is not empty, so a count that is kept from being negative is itself. */
    if (extent->op == OP_MAX && equals_int(extent->args[1], 0))
        extent = extent->args[0];
    Expr first = simplify(an, cast(cx, var->type, min));
    Sum low = lasting_bound(an, min, var, false), count = lasting_bound(an, extent, var, true);
    Sum high = offset_by(add_sums(cx, lasting_bound(an, min, var, true), count), -1);
    /* As they are written, the bounds may show that they fit a narrower type. */
    Sum highest = add_sums(cx, constant_bound(an, min, true), constant_bound(an, extent, true));
    Interval limit = {bounds(an, min).low, rough_range(an, offset_by(highest, -1)).high};
    bool is_single = equals_int(simplify(an, extent), 1) && is_inlined(var, first);
    push_fact(an, (Fact){FACT_BINDING, var, .value = is_single ? first : NULL});
    assume_nonnegative(an, offset_by(count, -1));

    /* A counter that starts from data may wrap. */
    if (min->is_data && !fits_type(limit, var->type))
        return;
    push_fact(an, (Fact){FACT_LIMIT, var, .limit = limit, .divisor = 1});
    if (!has_sum(var) || is_single || (!low.terms.count && !high.terms.count))
        return;
    Sum self = atom_sum(cx, cast(cx, TYPE(I64), var));
    assume_nonnegative(an, subtract_sums(cx, self, low));
    assume_nonnegative(an, subtract_sums(cx, high, self));
}

void assume_like(Analyzer *an, Expr var, Expr value)
{
    Fact limit = {FACT_LIMIT, var, .limit = UNBOUNDED, .divisor = 1};
    if (is_integer(var->type)) {
        limit.limit = bounds(an, value);
        limit.divisor = known_divisor(an, value);
    }
    push_fact(an, (Fact){FACT_BINDING, .subject = var});
    push_fact(an, limit);
}

static void assume_value(Analyzer *an, Expr var, Expr value)
{
    value = simplify(an, value);
    if (is_inlined(var, value))
        push_fact(an, (Fact){FACT_BINDING, var, .value = value});
    else
        assume_like(an, var, value);
}

void assume_inside(Analyzer *an, Stmt s)
{
    switch (s->kind) {
    case STMT_FOR: assume_range(an, s->loop.var, s->loop.min, s->loop.extent); break;
    case STMT_IF: assume(an, s->branch.condition); break;
    case STMT_LET:
        if (!s->let.is_kept)
            assume_value(an, s->let.var, s->let.value);
        break;
    case STMT_BLOCK:
        assume(an, s->block.predicate);
        EACH (iter, s->block.iters)
            assume_range(an, iter->var, iter->domain.min, iter->domain.extent);
        break;
    default: break;
    }
}

Analyzer *new_analyzer(Ctx *cx, const Func *func)
{
    Analyzer *an = NEW(cx, Analyzer);
    an->cx = cx;
    for (int i = 0; func && i < func->params.count; i++) {
        Buffer buffer = func->params.at[i].buffer;
        for (int d = 0; buffer && d < buffer->shape.count; d++)
            assume(an, less_equal(cx, 0, buffer->shape.at[d]));
    }
    return an;
}
