/* A binding's memory, and the values of its symbols. */
#include "runtime/bind_parts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char FROM_SETTING[] = "its setting";

void *binding_alloc(Ctx *cx, Binding *binding, int count, size_t size)
{
    size_t words = ((size_t)count * size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    if (words > COUNT_OF(binding->scratch) - binding->scratch_used)
        return ctx_alloc(cx, (size_t)count, size);
    uint64_t *memory = binding->scratch + binding->scratch_used;
    binding->scratch_used += words;
    return memset(memory, 0, words * sizeof(uint64_t));
}

void begin_binding(Ctx *cx, Binding *binding, const Plan *plan)
{
    binding->plan = plan;
    binding->workspace = binding->workspace_bytes = 0;
    binding->prepared = NULL;
    binding->is_preparing = binding->is_complete = false;
    binding->scratch_used = 0;
    binding->args = binding_alloc(cx, binding, plan->params.count, sizeof(Argument));
    binding->symbols = binding_alloc(cx, binding, plan->symbols.count, sizeof(int64_t));
    binding->sources = (const char **)binding_alloc(cx, binding, plan->symbols.count, sizeof(char *));
}

static int64_t float_symbol_value(Ctx *cx, PlanSymbol symbol, const Argument *number)
{
    double real = number->kind == GIVEN_REAL       ? number->real
                  : number->kind == GIVEN_UNSIGNED ? (double)(uint64_t)number->integer
                                                   : (double)number->integer;
    bool saturates = element_bytes(symbol.type) == 1;
    if (isfinite(real) && (saturates ? fabs(real) > float_max(symbol.type) : isinf(round_float(symbol.type, real))))
        fail(cx, NO_LOC, "%s is %s, which cannot hold %g", symbol.name, type_name(symbol.type).text, real);
    return (int64_t)float_to_bits(symbol.type, real);
}

int64_t symbol_value(Ctx *cx, PlanSymbol symbol, const Argument *number)
{
    if (number->kind != GIVEN_INTEGER && number->kind != GIVEN_UNSIGNED && number->kind != GIVEN_REAL)
        fail(cx, NO_LOC, "%s is a scalar, and must be given a number", symbol.name);
    if (is_float(symbol.type))
        return float_symbol_value(cx, symbol, number);
    if (number->kind == GIVEN_REAL)
        fail(cx, NO_LOC, "%s is %s, but was given the float %g", symbol.name, type_name(symbol.type).text,
             number->real);
    int64_t value = number->integer;
    if (number->kind == GIVEN_UNSIGNED && value < 0) {
        if (symbol.type.scalar != SCALAR_U64)
            fail(cx, NO_LOC, "%s is %s, which cannot hold %" PRIu64, symbol.name, type_name(symbol.type).text,
                 (uint64_t)value);
    } else if (value < integer_min(symbol.type) || value > integer_max(symbol.type)) {
        fail(cx, NO_LOC, "%s is %s, which cannot hold %" PRId64, symbol.name, type_name(symbol.type).text, value);
    }
    return value;
}

void give_number(Ctx *cx, Binding *binding, int index, const Argument *number, const char *source)
{
    PlanSymbol symbol = binding->plan->symbols.at[index];
    int64_t value = symbol_value(cx, symbol, number);
    if (binding->sources[index] && binding->symbols[index] != value)
        fail(cx, NO_LOC, "%s is given two different values", symbol.name);
    binding->symbols[index] = value;
    binding->sources[index] = source;
}

void bind_setting(Ctx *cx, Binding *binding, const char *name, const Argument *value)
{
    const Plan *plan = binding->plan;
    for (int i = 0; i < plan->symbols.count; i++) {
        if (plan->symbols.at[i].kind == SYMBOL_GIVEN && strcmp(plan->symbols.at[i].name, name) == 0) {
            give_number(cx, binding, i, value, FROM_SETTING);
            return;
        }
    }
    fail(cx, NO_LOC, "%s has no symbolic size or scalar parameter named %s", plan->name, name);
}

bool is_open_symbol(const Binding *binding, const Formula *formula)
{
    return formula->op == FORMULA_SYMBOL && !binding->sources[formula->value] &&
           binding->plan->symbols.at[formula->value].kind == SYMBOL_GIVEN;
}

/* NULL if all of its symbols have values. */
static const Formula *find_open_symbol(const Binding *binding, const Formula *formula)
{
    if (formula->op == FORMULA_CONSTANT || formula->op == FORMULA_SYMBOL)
        return is_open_symbol(binding, formula) ? formula : NULL;
    const Formula *open = find_open_symbol(binding, formula->left);
    return open ? open : find_open_symbol(binding, formula->right);
}

bool is_known_in_call(const Binding *binding, const Formula *formula)
{
    return !find_open_symbol(binding, formula);
}

void refuse_open_symbol(Ctx *cx, const Plan *plan, int64_t index)
{
    fail(cx, NO_LOC, "%s has no value: it is not set, and no tensor's shape gives it", plan->symbols.at[index].name);
}

int64_t formula_in_call(Ctx *cx, const Binding *binding, const Formula *formula)
{
    if (formula->op == FORMULA_CONSTANT)
        return formula->value;
    const Formula *open = binding->is_complete ? NULL : find_open_symbol(binding, formula);
    if (open)
        refuse_open_symbol(cx, binding->plan, open->value);
    return formula_value(cx, formula, binding->symbols);
}

void derive_symbol(Ctx *cx, Binding *binding, const PlanParam *param, const Formula *formula, int64_t value)
{
    if (!is_open_symbol(binding, formula))
        return;
    PlanSymbol symbol = binding->plan->symbols.at[formula->value];
    if (value > integer_max(symbol.type))
        fail(cx, param->loc, "%s makes %s %" PRId64 ", which is too large for %s", param->name, symbol.name, value,
             type_name(symbol.type).text);
    binding->symbols[formula->value] = value;
    binding->sources[formula->value] = param->name;
}
