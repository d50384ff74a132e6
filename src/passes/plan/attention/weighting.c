#include "passes/plan/attention/weighting.h"

#include <math.h>

typedef struct {
    const Dataflow *flow;
    Exprs scores;
    Expr key;
} Sorter;

/* A rounding to float8 is a quantization, which is too coarse to drop. */
static bool is_float_cast(Expr e)
{
    return e->op == OP_CAST && is_float(e->type) && element_bytes(e->type) > 1 && is_float(e->args[0]->type);
}

Expr without_casts(Expr e)
{
    while (is_float_cast(e))
        e = e->args[0];
    return e;
}

Expr as_float32(Ctx *cx, Expr e)
{
    while (is_float_cast(e) && element_bytes(e->args[0]->type) < element_bytes(e->type))
        e = e->args[0];
    return cast(cx, TYPE(F32), e);
}

bool is_float_zero(Expr e)
{
    return e->op == OP_FLOAT && e->real == 0;
}

static Expr times(Ctx *cx, Expr product, Expr factor)
{
    return product ? mul(cx, product, factor) : factor;
}

static void sort_factor(const Sorter *self, Expr e, Weighting *w)
{
    Ctx *cx = self->flow->rw.cx;
    bool has_key = uses_var(e, self->key);
    if (!uses_any_var(e, self->scores)) {
        w->is_odd |= has_key && uses_results(self->flow, e);
        Expr *part = has_key ? &w->value : &w->scale;
        *part = times(cx, *part, has_key ? e : as_float32(cx, e));
    } else if (is_float_cast(e)) {
        bool is_weight = !w->value;
        sort_factor(self, e->args[0], w);
        if (is_weight && !w->value && element_bytes(e->type) < element_bytes(w->rounded_to))
            w->rounded_to = e->type;
    } else if (e->op == OP_MUL) {
        bool is_second = uses_any_var(e->args[1], self->scores);
        sort_factor(self, e->args[is_second], w);
        sort_factor(self, e->args[!is_second], w);
    } else if (e->op == OP_DIV && !uses_any_var(e->args[1], self->scores)) {
        sort_factor(self, e->args[0], w);
        sort_factor(self, binary(cx, OP_DIV, constant(cx, TYPE(F32), 1), as_float32(cx, e->args[1])), w);
    } else if (e->op == OP_SELECT && (is_float_zero(e->args[1]) || is_float_zero(e->args[2])) &&
               !uses_results(self->flow, e->args[0])) {
        bool keeps_first = is_float_zero(e->args[2]);
        w->is_kept = both(cx, w->is_kept, keeps_first ? e->args[0] : unary(cx, OP_NOT, e->args[0]));
        Expr outside = w->value;
        sort_factor(self, e->args[keeps_first ? 1 : 2], w);
        w->is_odd |= w->value != outside; /* that value may not be read everywhere */
    } else {
        w->is_odd |= w->weight || (e->op != OP_EXP && e->op != OP_EXP2);
        w->weight = e;
        w->rounded_to = e->type;
    }
}

Weighting read_weighting(const Dataflow *flow, const Visit *scores, Expr key, Expr term)
{
    Weighting w = {.is_kept = boolean(flow->rw.cx, true)};
    sort_factor(&(Sorter){flow, scores->results, key}, term, &w);
    w.is_kept = simplify(flow->kernel->an, w.is_kept);
    return w;
}

double take_constant(Expr *e)
{
    Expr bare = without_casts(*e);
    for (int i = bare->op == OP_DIV; (bare->op == OP_MUL || bare->op == OP_DIV) && i < 2; i++) {
        if (bare->args[i]->op == OP_FLOAT && bare->args[i]->real > 0 && isfinite(bare->args[i]->real)) {
            *e = bare->args[1 - i];
            return bare->op == OP_DIV ? 1 / bare->args[i]->real : bare->args[i]->real;
        }
    }
    return 1;
}
