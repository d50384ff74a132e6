/* The walk over an expression that hands each part to the piece of the simplifier that knows it. */
#include "base/integer.h"
#include "ir/arith/analyzer.h"

enum { MAX_PASSES = 6 };
/* Each link of a chain of `and` would assume all before it again. */
enum { MAX_ASSUMED_DEPTH = 64 };

static int count_effects(Expr e)
{
    int count = e->op == OP_MACHINE || e->op == OP_SHUFFLE_XOR;
    for (int i = 0; e->has_effects && i < e->count; i++)
        count += count_effects(e->args[i]);
    return count;
}

/* An operand that is evaluated only if `condition` has this value. */
static Expr simplify_when(Analyzer *an, Expr condition, bool value, Expr e)
{
    if (is_int(condition) || e->count == 0 || condition->depth > MAX_ASSUMED_DEPTH)
        return equals_int(condition, !value) ? e : simplify(an, e);
    int mark = facts_mark(an);
    assume_simplified(an, value ? condition : simplify(an, unary(an->cx, OP_NOT, condition)));
    Expr result = simplify(an, e);
    forget_since(an, mark);
    return result;
}

static Expr simplify_operands(Analyzer *an, Expr e)
{
    bool is_lazy = (e->op == OP_SELECT || e->op == OP_AND || e->op == OP_OR) && e->args[0]->type.lanes == 1;
    Expr *operands = NEW_ARRAY(an->cx, Expr, e->count);
    int effects = 0;
    for (int i = 0; i < e->count; i++) {
        operands[i] = is_lazy && i > 0 ? simplify_when(an, operands[0], i == 1 && e->op != OP_OR, e->args[i])
                                       : simplify(an, e->args[i]);
        effects += count_effects(operands[i]);
    }
    Expr result = with_operands(an->cx, e, operands);
    bool drops_effects = effects && !(is_lazy && is_int(operands[0])) && count_effects(result) < effects;
    bool stops_wrapping = e->is_data && is_index_value(result) && result->op == e->op &&
                          (is_ring_op(e->op) || e->op == OP_RAMP || e->op == OP_FLOORDIV || e->op == OP_TRUNCDIV) &&
                          !cannot_overflow(an, result);
    return drops_effects || stops_wrapping ? e : result;
}

/* The inner of two integer conversions is not needed if it keeps the value, or all bits that the outer one keeps. */
static Expr merge_casts(Analyzer *an, Expr e)
{
    Expr inner = e->args[0];
    if (inner->op != OP_CAST || !is_integer(e->type) || !is_integer(inner->type) || is_float(inner->args[0]->type))
        return NULL;
    bool is_needless =
        element_bytes(e->type) <= element_bytes(inner->type) || fits_type(expr_range(an, inner->args[0]), inner->type);
    return is_needless ? cast(an->cx, e->type, inner->args[0]) : NULL;
}

static Expr rewrite_once(Analyzer *an, Expr e)
{
    Expr result = e->op == OP_CAST ? merge_casts(an, e) : NULL;
    if (!result && e->type.lanes > 1)
        result = fold_lanes(an, e);
    return result ? result : apply_rules(an, e);
}

Expr simplify_parts(Analyzer *an, Expr e)
{
    if (e->op == OP_VAR) {
        Expr value = bound_value(an, e);
        return value ? simplify(an, value) : e;
    }
    Expr rebuilt = simplify_operands(an, e);
    if (rebuilt->count == 0 || rebuilt->has_effects)
        return rebuilt;
    Expr rewritten = rewrite_once(an, rebuilt);
    if (rewritten)
        return simplify(an, rewritten);
    /* Without its data, it may be regrouped. */
    return e->is_data && !rebuilt->is_data ? simplify(an, rebuilt) : rebuilt;
}

static bool is_regrouped(Expr e)
{
    Op op = e->op;
    bool is_arithmetic =
        is_ring_op(op) || op == OP_FLOORDIV || op == OP_FLOORMOD || op == OP_SHL || op == OP_SHR || op == OP_BIT_AND;
    if (e->type.scalar == SCALAR_I64)
        return e->type.lanes == 1 && (is_arithmetic || op == OP_CAST);
    return e->type.lanes == 1 && is_arithmetic && is_index_value(e);
}

static Expr simplify_condition(Analyzer *an, Expr e)
{
    bool is_comparison = e->op == OP_EQ || e->op == OP_NE || e->op == OP_LT || e->op == OP_LE;
    Expr result = is_comparison && !e->has_effects ? simplify_comparison(an, e) : NULL;
    result = result ? result : simplify_parts(an, e);
    Interval known = result->reads_memory ? UNBOUNDED : limits_on(an, result).limit;
    return known.low == known.high ? boolean(an->cx, known.low) : result;
}

static Expr simplify_afresh(Analyzer *an, Expr e)
{
    if (same_type(e->type, TYPE(BOOL)))
        return simplify_condition(an, e);
    if (!is_regrouped(e))
        return simplify_parts(an, e);
    Sum value = normal_sum(an, e);
    Expr result = value.is_lost ? NULL : sum_expr(an->cx, value);
    if (result && e->type.scalar != SCALAR_I64)
        result = narrow_back(an, result, e->type, e, true);
    return result ? result : simplify_parts(an, e);
}

Expr simplify(Analyzer *an, Expr e)
{
    if (e->count == 0 && e->op != OP_VAR)
        return e;
    const Memo *memo = memo_of(an, e);
    if (memo->simplified && (an->depth > 0 || memo_of(an, memo->simplified)->simplified == memo->simplified))
        return memo->simplified;
    if (!begin_step(an, e->size))
        return e;
    Expr result = simplify_afresh(an, e);
    /* One rewrite can open the way for another further in. */
    Expr before = e;
    for (int pass = 1; an->depth == 1 && result != before && pass < MAX_PASSES; pass++) {
        before = result;
        result = simplify(an, before);
    }
    end_step(an);
    memo_of(an, e)->simplified = result;
    return result;
}

/* In int64, sums see through conversions and know of relations. */
static Expr simplest_form(Analyzer *an, Expr e)
{
    Sum value = has_sum(e) ? normal_sum(an, e) : lost_sum();
    return value.is_lost ? simplify(an, e) : sum_expr(an->cx, value);
}

Interval bounds(Analyzer *an, Expr e)
{
    Expr simple = simplest_form(an, e);
    Interval range = has_sum(e) && !simple->is_data ? sum_range(an, regrouped(an, simple)) : UNBOUNDED;
    range = intersect_ranges(expr_range(an, simple), range);
    return intersect_ranges(range, expr_range(an, e));
}

int64_t known_divisor(Analyzer *an, Expr e)
{
    return expr_divisor(an, simplest_form(an, e));
}

bool prove(Analyzer *an, Expr condition)
{
    Expr result = simplify(an, condition);
    return equals_int(result->op == OP_BROADCAST ? result->args[0] : result, 1);
}

bool prove_equal(Analyzer *an, Expr a, Expr b)
{
    if (!is_integer(a->type) || !is_integer(b->type))
        return !a->has_effects && simplify(an, a) == simplify(an, b);
    return prove(an, equal(an->cx, a, b));
}
