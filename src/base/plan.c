#include "base/plan.h"

#include "base/integer.h"

#include <inttypes.h>

int64_t formula_value(Ctx *cx, const Formula *formula, const int64_t *symbols)
{
    if (formula->op == FORMULA_CONSTANT)
        return formula->value;
    if (formula->op == FORMULA_SYMBOL)
        return symbols[formula->value];
    int64_t a = formula_value(cx, formula->left, symbols);
    if (a == 0 && formula->op == FORMULA_MUL)
        return 0; /* as `and` does, which it stands for in guards */
    int64_t b = formula_value(cx, formula->right, symbols);
    int64_t result = 0;
    bool overflows = false;
    switch (formula->op) {
    case FORMULA_ADD: overflows = __builtin_add_overflow(a, b, &result); break;
    case FORMULA_SUB: overflows = __builtin_sub_overflow(a, b, &result); break;
    case FORMULA_MUL: overflows = __builtin_mul_overflow(a, b, &result); break;
    case FORMULA_MIN: return min_i64(a, b);
    case FORMULA_MAX: return max_i64(a, b);
    case FORMULA_LESS: return a < b;
    case FORMULA_EQUAL: return a == b;
    default:
        if (b == 0)
            fail(cx, NO_LOC, "a size divides by zero");
        return formula->op == FORMULA_DIV ? floor_div(a, b) : floor_mod(a, b);
    }
    if (overflows)
        fail(cx, NO_LOC, "a size overflows 64 bits");
    return result;
}

/* Precedence 0 is written as a call. */
static const struct {
    const char *text;
    int precedence;
} spellings[] = {
    [FORMULA_ADD] = {"+", 2},   [FORMULA_SUB] = {"-", 2},  [FORMULA_MUL] = {"*", 3},
    [FORMULA_DIV] = {"//", 3},  [FORMULA_MOD] = {"%", 3},  [FORMULA_MIN] = {"min", 0},
    [FORMULA_MAX] = {"max", 0}, [FORMULA_LESS] = {"<", 1}, [FORMULA_EQUAL] = {"==", 1},
};

static const char *operand_text(Ctx *cx, const Plan *plan, const Formula *operand, int least_precedence)
{
    const char *text = formula_text(cx, plan, operand);
    int precedence = spellings[operand->op].precedence;
    return precedence && precedence < least_precedence ? format_text(cx, "(%s)", text) : text;
}

const char *formula_text(Ctx *cx, const Plan *plan, const Formula *formula)
{
    if (formula->op == FORMULA_CONSTANT)
        return format_text(cx, "%" PRId64, formula->value);
    if (formula->op == FORMULA_SYMBOL)
        return plan->symbols.at[formula->value].name;
    const char *name = spellings[formula->op].text;
    int precedence = spellings[formula->op].precedence;
    const char *left = operand_text(cx, plan, formula->left, precedence == 1 ? 2 : precedence);
    const char *right = operand_text(cx, plan, formula->right, precedence + 1);
    return precedence ? format_text(cx, "%s %s %s", left, name, right)
                      : format_text(cx, "%s(%s, %s)", name, left, right);
}
