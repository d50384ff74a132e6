/* Whether an unknown function is a reducer: by its form, and then by trying it. */
#include "passes/analysis/exact.h"
#include "passes/analysis/reducer.h"

#include <math.h>

enum { TRIALS = 300 };

static bool is_integer_arithmetic(Expr e)
{
    return is_integer(e->type) && (e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL || e->op == OP_SHL);
}

/* Whether a result that may have wrapped is divided or compared. Small numbers do not show that order matters then. */
static bool examines_overflow(Expr e)
{
    for (int i = 0; i < e->count; i++) {
        bool passes_it_on = is_integer_arithmetic(e) || e->op == OP_SELECT;
        if (examines_overflow(e->args[i]) || (is_integer_arithmetic(e->args[i]) && !passes_it_on))
            return true;
    }
    return false;
}

/* Whether it is one of its operands, or their size. */
static bool loses_nothing(Expr e)
{
    if (e->op == OP_CAST)
        return widens(e->args[0]->type, e->type) && loses_nothing(e->args[0]);
    bool picks = e->op == OP_SELECT || e->op == OP_MIN || e->op == OP_MAX || e->op == OP_ABS;
    for (int i = e->op == OP_SELECT; i < e->count; i++)
        picks = picks && loses_nothing(e->args[i]);
    return picks || !e->count || e->type.scalar == SCALAR_BOOL;
}

/* Whether a step in the function may fall between two numbers that were tried, as in `if x > best * 1.001`. */
static bool hides_a_step(Expr e)
{
    bool compares = is_comparison(e->op) || e->op == OP_MIN || e->op == OP_MAX;
    bool rounds = (e->op >= OP_FLOOR && e->op <= OP_ROUND) ||
                  (e->op == OP_CAST && is_float(e->args[0]->type) && !is_float(e->type));
    for (int i = 0; i < e->count; i++)
        if (hides_a_step(e->args[i]) || ((compares || rounds) && !loses_nothing(e->args[i])))
            return true;
    return false;
}

typedef struct {
    Rewriter rw;
    Map vars;
} Widener;

static Expr in_float32(Rewriter *rw, Expr e)
{
    Ctx *cx = rw->cx;
    Map *vars = &((Widener *)rw)->vars;
    bool is_narrow = is_float(e->type) && element_bytes(e->type) < WORD_BYTES;
    DType type = is_narrow ? with_lanes(TYPE(F32), e->type.lanes) : e->type;
    if (e->op == OP_VAR && is_narrow) {
        if (!map_get(vars, e))
            map_put(cx, vars, e, new_data_var(cx, e->name, type));
        return map_get(vars, e);
    }
    if (e->op == OP_CAST)
        return cast(cx, type, rewrite_expr(rw, e->args[0]));
    if (e->op == OP_REINTERPRET)
        return cast(cx, type, reinterpret(cx, e->type, cast(cx, e->args[0]->type, rewrite_expr(rw, e->args[0]))));
    return cast(cx, type, rewrite_operands(rw, e));
}

/* The rounding of a narrower float would hide that order matters in `x * 0.999 + y`. */
static Reducer widened(Ctx *cx, const Reducer *reducer)
{
    Widener self = {.rw = {cx, .expr = in_float32}};
    Reducer wide = *reducer;
    wide.left = rewrite_exprs(&self.rw, reducer->left);
    wide.right = rewrite_exprs(&self.rw, reducer->right);
    wide.results = rewrite_exprs(&self.rw, reducer->results);
    return wide;
}

typedef struct {
    Ctx *cx;
    uint32_t random;
    VEC(double) scales; /* the function's own constants mark where it may change its ways */
} Sampler;

static bool note_scale(Expr e, void *data)
{
    Sampler *sampler = data;
    if (is_number(e)) {
        double size = fabs(cast_value(TYPE(F64), e->type, e->value).real);
        if (isfinite(size) && size != 0)
            PUSH(sampler->cx, &sampler->scales, size / 3);
    }
    return true;
}

static Exprs sample_tuple(Sampler *sampler, Exprs members, int trial, double scale)
{
    Exprs tuple = copy_exprs(sampler->cx, members);
    EACH (member, tuple) {
        sampler->random = sampler->random * 1664525 + 1013904223;
        int small = (int)(sampler->random >> 29) - (trial % 2 ? 3 : -1);
        DType type = (*member)->type;
        *member = type.scalar == SCALAR_BOOL ? boolean(sampler->cx, small % 2)
                                             : real_constant(sampler->cx, type, small * scale);
    }
    return tuple;
}

/* The first member in which the tuples differ by more than rounding, or -1. */
static int disagreement(Exprs a, Exprs b, double scale)
{
    for (int i = 0; i < a.count; i++) {
        Expr x = a.at[i], y = b.at[i];
        bool is_close = x->op == OP_FLOAT && y->op == OP_FLOAT &&
                        fabs(x->real - y->real) <= ldexp(fabs(x->real) + scale, 3 - mantissa_bits(x->type));
        if (!is_number(x) || (x != y && !is_close))
            return i;
    }
    return -1;
}

static bool have_tie(Ctx *cx, Exprs a, Exprs b)
{
    for (int i = 0; i < a.count; i++)
        if (a.at[i]->type.scalar != SCALAR_BOOL && unary(cx, OP_ABS, a.at[i]) == unary(cx, OP_ABS, b.at[i]))
            return true;
    return false;
}

static bool chooses_an_operand(const Reducer *reducer, int member)
{
    Expr e = reducer->results.at[member];
    Exprs arms = {(Expr *)e->args + 1, e->op == OP_SELECT ? 2 : 0, 0};
    return find_expr(arms, reducer->left.at[member]) >= 0 && find_expr(arms, reducer->right.at[member]) >= 0;
}

bool behaves_as_reducer(Ctx *cx, const Reducer *reducer, int *chooser)
{
    Sampler sampler = {cx, 1, {0}};
    PUSH(cx, &sampler.scales, 1);
    EACH (result, reducer->results) {
        if (examines_overflow(*result) || hides_a_step(*result))
            return false;
        visit_expr(*result, note_scale, &sampler);
    }
    Reducer wide = widened(cx, reducer);
    reducer = &wide;
    *chooser = -1;
    for (int trial = 0; trial < TRIALS; trial++) {
        double scale = sampler.scales.at[trial / 2 % sampler.scales.count];
        Exprs a = sample_tuple(&sampler, reducer->left, trial, scale);
        Exprs b = sample_tuple(&sampler, reducer->left, trial, scale);
        Exprs c = sample_tuple(&sampler, reducer->left, trial, scale);
        Exprs ab = apply_reducer(cx, reducer, a, b), bc = apply_reducer(cx, reducer, b, c);
        if (disagreement(apply_reducer(cx, reducer, ab, c), apply_reducer(cx, reducer, a, bc), scale) >= 0)
            return false;
        int member = disagreement(ab, apply_reducer(cx, reducer, b, a), scale);
        if (member >= 0 && !(have_tie(cx, a, b) && chooses_an_operand(reducer, member)))
            return false;
        *chooser = member >= 0 ? member : *chooser;
    }
    return true;
}
