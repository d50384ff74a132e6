#include "passes/plan/attention/extremes.h"

#include <math.h>

typedef struct {
    double low, high;
} Extremes;

typedef struct {
    Expr var;
    double reach;
    bool ignores_unknowns;
} Premises;

static Extremes of_corners(Op op, Extremes a, Extremes b)
{
    Extremes result = {INFINITY, -INFINITY};
    for (int i = 0; i < 4; i++) {
        double x = i % 2 ? a.high : a.low, y = i / 2 ? b.high : b.low;
        double value = op == OP_ADD   ? x + y
                       : op == OP_SUB ? x - y
                       : op == OP_MUL ? x * y
                       : op == OP_MIN ? fmin(x, y)
                                      : fmax(x, y);
        /* What would be NaN is no score that a mask has to keep. */
        result = (Extremes){fmin(result.low, value), fmax(result.high, value)};
    }
    return result.low <= result.high ? result : (Extremes){-INFINITY, INFINITY};
}

static Extremes extremes_of(const Premises *given, Expr e)
{
    double unknown = given->ignores_unknowns ? 0 : INFINITY;
    if (e->op == OP_FLOAT && !isnan(e->real))
        return (Extremes){e->real, e->real};
    if (!is_float(e->type)) {
        double reach = e->type.scalar == SCALAR_BOOL ? 1 : 0x1p64;
        return given->ignores_unknowns ? (Extremes){0, 0} : (Extremes){-reach, reach};
    }
    Extremes result = {-unknown, unknown};
    switch (e->op) {
    case OP_VAR:
    case OP_LOAD:
        unknown = fmin(e == given->var ? given->reach : unknown, float_max(e->type));
        return (Extremes){-unknown, unknown};
    case OP_TANH: return (Extremes){-1, 1};
    case OP_SELECT: {
        Extremes a = extremes_of(given, e->args[1]), b = extremes_of(given, e->args[2]);
        return (Extremes){fmin(a.low, b.low), fmax(a.high, b.high)};
    }
    case OP_CAST: result = extremes_of(given, e->args[0]); break;
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_MIN:
    case OP_MAX: result = of_corners(e->op, extremes_of(given, e->args[0]), extremes_of(given, e->args[1])); break;
    default: break;
    }
    return (Extremes){round_float(e->type, result.low), round_float(e->type, result.high)};
}

double largest_value(Expr e, Expr var, double reach, bool ignores_unknowns)
{
    return extremes_of(&(Premises){var, reach, ignores_unknowns}, e).high;
}
