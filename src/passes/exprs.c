#include "passes/exprs.h"

#include "base/integer.h"

DType unsigned_type(int bytes)
{
    return bytes == 1 ? TYPE(U8) : bytes == 2 ? TYPE(U16) : bytes == 4 ? TYPE(U32) : TYPE(U64);
}

bool is_byte_integer(DType type)
{
    return is_integer(type) && element_bytes(type) == 1;
}

bool is_division(Op op)
{
    return op == OP_FLOORDIV || op == OP_FLOORMOD || op == OP_TRUNCDIV || op == OP_TRUNCMOD;
}

bool is_comparison(Op op)
{
    return op == OP_EQ || op == OP_NE || op == OP_LT || op == OP_LE;
}

bool is_number(Expr e)
{
    return e->op == OP_INT || e->op == OP_FLOAT;
}

bool is_zero(Expr e)
{
    return is_number(e) && value_to_bits(e->type, e->value) == 0;
}

bool is_lazy_operand(Expr e, int operand)
{
    return operand > 0 && (e->op == OP_SELECT || e->op == OP_AND || e->op == OP_OR);
}

Expr before_widening(Expr e)
{
    bool widens = e->op == OP_CAST && is_float(e->type) == is_float(e->args[0]->type) &&
                  element_bytes(e->type) > element_bytes(e->args[0]->type);
    return widens ? e->args[0] : e;
}

bool has_part(Expr e, bool (*matches)(Expr part))
{
    if (matches(e))
        return true;
    for (int i = 0; i < e->count; i++)
        if (has_part(e->args[i], matches))
            return true;
    return false;
}

typedef struct {
    bool (*matches)(Expr part);
    bool found;
} PartSearch;

static bool look_for_part(Expr e, void *data)
{
    PartSearch *search = data;
    search->found = search->found || has_part(e, search->matches);
    return false;
}

bool stmt_has_part(Ctx *cx, Stmt s, bool (*matches)(Expr part))
{
    PartSearch search = {matches, false};
    visit_exprs(cx, s, look_for_part, &search);
    return search.found;
}

bool any_uses(Exprs list, Expr var)
{
    EACH (e, list)
        if (uses_var(*e, var))
            return true;
    return false;
}

bool any_reads(Exprs list, Buffer buffer)
{
    EACH (e, list)
        if (expr_reads(*e, buffer))
            return true;
    return false;
}

bool any_is_data(Exprs list)
{
    EACH (e, list)
        if ((*e)->is_data)
            return true;
    return false;
}

bool ends_in_vector(Exprs indices)
{
    return indices.count && LAST(indices)->type.lanes > 1;
}

bool uses_only(Expr e, Exprs vars)
{
    for (int i = 0; i < e->count && e->var_mask; i++)
        if (!uses_only(e->args[i], vars))
            return false;
    return e->op != OP_VAR || find_expr(vars, e) >= 0;
}

bool varies_with(Expr e, Exprs vars)
{
    return e->is_data || uses_any_var(e, vars);
}

Exprs copy_exprs(Ctx *cx, Exprs list)
{
    return exprs_from(cx, list.at, list.count);
}

Exprs joined_exprs(Ctx *cx, Exprs first, Exprs second)
{
    Exprs all = {NEW_ARRAY(cx, Expr, first.count + second.count), first.count + second.count, 0};
    for (int i = 0; i < all.count; i++)
        all.at[i] = i < first.count ? first.at[i] : second.at[i - first.count];
    return all;
}

Exprs simplify_all(Ctx *cx, Analyzer *an, Exprs list)
{
    Exprs result = {0};
    EACH (e, list)
        PUSH(cx, &result, simplify(an, *e));
    return result;
}

Exprs clauses_of(Ctx *cx, Expr condition)
{
    Exprs clauses = {0};
    if (!equals_int(condition, 1))
        flatten_chain(cx, OP_AND, condition, &clauses);
    return clauses;
}

Expr new_index(Ctx *cx, const char *name)
{
    return new_var(cx, name, TYPE(I64));
}

Expr new_var_like(Ctx *cx, const char *name, Expr model)
{
    return (model->is_data ? new_data_var : new_var)(cx, name, model->type);
}

Expr with_zeros(Ctx *cx, Expr e, Exprs vars)
{
    EACH (var, vars)
        e = replace_var(cx, e, *var, constant(cx, (*var)->type, 0));
    return e;
}

Expr zero_unless(Ctx *cx, Expr condition, Expr value)
{
    return if_then_else(cx, condition, value, constant(cx, value->type, 0));
}

Expr is_below(Ctx *cx, Expr value, Expr limit)
{
    return both(cx, less_equal(cx, 0, value), less(cx, value, limit));
}

Expr ceil_quotient(Ctx *cx, Expr count, int64_t size)
{
    return floordiv(cx, add(cx, count, size - 1), size);
}

Expr rounded_up(Ctx *cx, Expr count, int64_t multiple)
{
    return mul(cx, ceil_quotient(cx, count, multiple), multiple);
}

Interval spanning(Interval a, Interval b)
{
    return (Interval){min_i64(a.low, b.low), max_i64(a.high, b.high)};
}
