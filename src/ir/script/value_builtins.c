/* The calls that give values: constants, casts, math and vectors. */
#include "ir/script/elaborate.h"

#include <math.h>

static double named_real(Elaborator *el, const char *text)
{
    const char *name = text + (text[0] == '-' || text[0] == '+');
    int position = word_position("nan NaN inf Inf infinity Infinity", name);
    if (position < 0)
        fail(el->cx, el->cx->here, "expected a number, \"inf\", \"-inf\" or \"nan\", not \"%.60s\"", text);
    return position < 2 ? NAN : text[0] == '-' ? -INFINITY : INFINITY;
}

Item construct_value(Elaborator *el, const Call *call, DType type)
{
    if (type.scalar == SCALAR_POINTER)
        return (Item){ITEM_TYPE, .type = type};
    Item value = optional(el, call, "expr");
    if (value.kind == ITEM_NONE)
        return (Item){ITEM_NEW_SYMBOL, .type = type};
    if (value.kind == ITEM_STRING && type.scalar == SCALAR_E5M2) /* it has infinities, though conversions avoid them */
        return expr_item(value_constant(el->cx, type, (Value){.real = named_real(el, value.string)}));
    if (value.kind == ITEM_STRING && is_float(type))
        value = real_item(named_real(el, value.string));
    if (value.kind == ITEM_INT && is_integer(type) &&
        (value.integer < integer_min(type) || value.integer > integer_max(type)))
        fail(el->cx, el->cx->here, "%lld does not fit in %s", (long long)value.integer, scalar_name(type.scalar));
    return expr_item(as_converted(el, value, type));
}

/* Python numbers take the widest float type among the operands. */
static Item fused_multiply_add(Elaborator *el, Items args)
{
    DType type = TYPE(VOID);
    EACH (arg, args)
        if (is_expr_item(*arg) && is_float(arg->expr->type) && element_bytes(arg->expr->type) > element_bytes(type))
            type = with_lanes(arg->expr->type, 1);
    Exprs operands = {0};
    EACH (arg, args)
        PUSH(el->cx, &operands, as_expr_like(el, *arg, is_float(type) ? type : TYPE(F32)));
    return expr_item(operation(el->cx, OP_FMA, operands.at));
}

Item call_operation(Elaborator *el, const Call *call, Op op)
{
    Items args = rest_items(el, call);
    int arity = op_info(op)->arity;
    bool chains = op == OP_MIN || op == OP_MAX || op == OP_AND || op == OP_OR;
    if (args.count != arity && !(chains && args.count > arity))
        fail(el->cx, el->cx->here, "T.%s takes %d argument%s, not %d", call->name, arity, arity == 1 ? "" : "s",
             args.count);
    if (arity == 1)
        return apply_unary(el, op, args.at[0]);
    if (op == OP_FMA)
        return fused_multiply_add(el, args);
    Item result = args.at[0];
    if (op_info(op)->takes == TAKES_FLOATS && op != OP_DIV && is_python_number(result) && is_python_number(args.at[1]))
        result = expr_item(as_converted(el, result, TYPE(F32)));
    if (op == OP_DIV && is_integer(as_expr(el, result)->type) && is_integer(as_expr(el, args.at[1])->type))
        op = OP_TRUNCDIV;
    for (int i = 1; i < args.count; i++)
        result = apply_binary(el, op, result, args.at[i]);
    return result;
}

static Item call_greater(Elaborator *el, const Call *call)
{
    Item a = required(el, call, "a");
    return apply_binary(el, call->variant == 0 ? OP_LT : OP_LE, required(el, call, "b"), a);
}

static Item call_ceildiv(Elaborator *el, const Call *call)
{
    Item a = required(el, call, "lhs");
    Item b = required(el, call, "rhs");
    Item slack = apply_binary(el, OP_SUB, b, int_item(1));
    return apply_binary(el, OP_FLOORDIV, apply_binary(el, OP_ADD, a, slack), b);
}

/* The dialects disagree on whether the type or the value comes first. */
static Item call_conversion(Elaborator *el, const Call *call)
{
    Items args = eval_all(el, call->positional);
    EACH (node, call->keywords)
        PUSH(el->cx, &args, eval(el, (*node)->kids.at[0]));
    if (args.count != 2)
        fail(el->cx, el->cx->here, "T.%s takes a type and a value", call->name);
    int value_at = args.at[0].kind == ITEM_STRING || args.at[0].kind == ITEM_TYPE;
    DType type = as_type(el, args.at[1 - value_at]);
    if (!same_text(call->name, "reinterpret"))
        return expr_item(as_converted(el, args.at[value_at], type));
    if (type.scalar == SCALAR_POINTER) /* how older dialects spell a null handle */
        return NO_ITEM;
    return expr_item(reinterpret(el->cx, type, as_expr(el, args.at[value_at])));
}

static Item call_astype(Elaborator *el, const Call *call)
{
    return expr_item(as_converted(el, call->self, as_type(el, required(el, call, "dtype"))));
}

static Item call_select(Elaborator *el, const Call *call)
{
    bool is_select = same_text(call->name, "Select");
    Item condition = required(el, call, is_select ? "condition" : "cond");
    Item if_true = required(el, call, is_select ? "true_value" : "t");
    return expr_item(choose(el, condition, if_true, required(el, call, is_select ? "false_value" : "f")));
}

static Item call_limit(Elaborator *el, const Call *call)
{
    DType type = as_type(el, required(el, call, "dtype"));
    bool is_lowest = same_text(call->name, "min_value");
    if (same_text(call->name, "infinity")) {
        if (!is_float(type) || element_bytes(type) == 1)
            fail(el->cx, el->cx->here, "T.infinity takes a float type of 16 bits or more, not %s",
                 type_name(type).text);
        return expr_item(real_constant(el->cx, type, INFINITY));
    }
    if (is_float(type))
        return expr_item(real_constant(el->cx, type, is_lowest ? -float_max(type) : float_max(type)));
    if (type_kind(type) == KIND_NONE)
        fail(el->cx, el->cx->here, "a %s is not a number", type_name(type).text);
    return expr_item(constant(el->cx, type, is_lowest ? integer_min(type) : is_signed(type) ? integer_max(type) : -1));
}

static Item call_const(Elaborator *el, const Call *call)
{
    Item value = required(el, call, "value");
    Item type = optional(el, call, "dtype");
    return expr_item(type.kind == ITEM_NONE ? as_expr(el, value) : as_converted(el, value, as_type(el, type)));
}

static Item call_identity(Elaborator *el, const Call *call)
{
    Item value = required(el, call, "value");
    return value.kind == ITEM_EXPR && same_text(call->name, "meta_var") ? inline_item(value.expr) : value;
}

static Item call_symbol(Elaborator *el, const Call *call)
{
    DType usual = same_text(call->name, "TypeVar") ? TYPE(I64) : TYPE(I32);
    return (Item){ITEM_NEW_SYMBOL, .type = optional_dtype(el, call, usual)};
}

static Item call_type_annotation(Elaborator *el, const Call *call)
{
    return (Item){ITEM_TYPE, .type = as_type(el, required(el, call, "dtype"))};
}

static Item call_target(Elaborator *el, const Call *call)
{
    return required(el, call, "target_config");
}

static Item call_range(Elaborator *el, const Call *call)
{
    Items bounds = {0};
    PUSH(el->cx, &bounds, required(el, call, "begin"));
    PUSH(el->cx, &bounds, required(el, call, "end"));
    return tuple_item(el, bounds);
}

static Item call_len(Elaborator *el, const Call *call)
{
    Item list = required(el, call, "list");
    if (list.kind != ITEM_TUPLE)
        fail_item(el, list, "a list");
    return int_item(list.items->count);
}

static Item call_float(Elaborator *el, const Call *call)
{
    Item value = required(el, call, "value");
    if (value.kind == ITEM_STRING)
        return real_item(named_real(el, value.string));
    if (!is_python_number(value))
        fail_item(el, value, "a Python number");
    return real_item(as_expr_like(el, value, TYPE(F64))->real);
}

static int lanes_argument(Elaborator *el, const Call *call, const char *parameter)
{
    return as_count(el, required(el, call, parameter), MAX_LANES);
}

static Item call_ramp(Elaborator *el, const Call *call)
{
    Item base = required(el, call, "base");
    Exprs parts = as_integers(el, (Item[]){base, required(el, call, "stride")}, 2, TYPE(I32));
    return expr_item(ramp(el->cx, parts.at[0], parts.at[1], lanes_argument(el, call, "lanes")));
}

static Item call_broadcast(Elaborator *el, const Call *call)
{
    Expr value = as_expr(el, required(el, call, "value"));
    return expr_item(broadcast(el->cx, value, lanes_argument(el, call, "lanes")));
}

static Item call_concat(Elaborator *el, const Call *call)
{
    return expr_item(concat(el->cx, as_exprs(el, rest_items(el, call))));
}

static Item call_slice(Elaborator *el, const Call *call)
{
    Expr vector = as_expr(el, required(el, call, "vector"));
    int first = lanes_argument(el, call, "first");
    return expr_item(slice(el->cx, vector, first, lanes_argument(el, call, "lanes")));
}

static Item call_shuffle(Elaborator *el, const Call *call)
{
    Expr all = concat(el->cx, as_exprs(el, spread(el, required(el, call, "vectors"))));
    Items indices = spread(el, required(el, call, "indices"));
    Exprs runs = {0};
    for (int i = 0, length = 0; i < indices.count; i += length) {
        int first = as_count(el, indices.at[i], MAX_LANES);
        length = 1;
        while (i + length < indices.count && as_constant(el, indices.at[i + length]) == first + length)
            length++;
        PUSH(el->cx, &runs, slice(el->cx, all, first, length));
    }
    return expr_item(concat(el->cx, runs));
}

static Item call_machine(Elaborator *el, const Call *call)
{
    DType type = as_type(el, required(el, call, "dtype"));
    const char *intrinsic = as_string(el, required(el, call, "intrinsic"));
    return expr_item(machine(el->cx, type, intrinsic, as_exprs(el, rest_items(el, call))));
}

static Item call_shuffle_xor(Elaborator *el, const Call *call)
{
    Expr value = as_expr(el, required(el, call, "value"));
    Expr lane_bits = as_expr(el, required(el, call, "lane_bits"));
    return expr_item(shuffle_xor(el->cx, value, lane_bits, as_expr_like(el, required(el, call, "members"), TYPE(U32))));
}

static Expr word_argument(Elaborator *el, const Call *call, const char *parameter)
{
    Item item = required(el, call, parameter);
    DType type = as_expr(el, item)->type;
    if (!is_integer(type))
        fail_item(el, item, "an integer");
    return as_converted(el, item, with_lanes(TYPE(I32), type.lanes));
}

static Expr widen(Ctx *cx, Expr e)
{
    return cast(cx, with_lanes(TYPE(I64), e->type.lanes), e);
}

/* (x << left) * y / 2 ** right, rounded half up. */
static Item fixed_point_product(Ctx *cx, Expr x, Expr y, Expr left, Expr right)
{
    Expr shifted = equals_int(left, 0) ? widen(cx, x) : binary(cx, OP_SHL, widen(cx, x), left);
    Expr half = binary(cx, OP_SHL, index_constant(cx, 1), sub(cx, right, 1));
    Expr product = binary(cx, OP_SHR, add(cx, mul(cx, shifted, widen(cx, y)), half), right);
    return expr_item(cast(cx, with_lanes(TYPE(I32), product->type.lanes), product));
}

static Item call_q_multiply_shift(Elaborator *el, const Call *call)
{
    Ctx *cx = el->cx;
    Expr x = word_argument(el, call, "x"), y = word_argument(el, call, "y");
    Expr q = word_argument(el, call, "q"), s = word_argument(el, call, "s");
    return fixed_point_product(cx, x, y, maximum(cx, s, 0), sub(cx, q, minimum(cx, s, 0)));
}

static Item call_q_multiply_shift_per_axis(Elaborator *el, const Call *call)
{
    Expr x = word_argument(el, call, "x"), y = word_argument(el, call, "y");
    Expr left = word_argument(el, call, "ls"), right = word_argument(el, call, "rs");
    Expr q = word_argument(el, call, "q");
    left = choose(el, required(el, call, "is_lshift_required"), expr_item(left), int_item(0));
    return fixed_point_product(el->cx, x, y, left, add(el->cx, right, q));
}

const Builtin value_builtins[] = {
    {"Cast cast astype reinterpret", "dtype value", USE_VALUE, call_conversion},
    {".astype", "dtype", USE_VALUE, call_astype},
    {"if_then_else", "cond t f", USE_VALUE, call_select},
    {"Select", "condition true_value false_value", USE_VALUE, call_select},
    {"GT GE", "a b", USE_VALUE, call_greater},
    {"ceildiv", "lhs rhs", USE_VALUE, call_ceildiv},
    {"min_value max_value infinity", "dtype", USE_VALUE, call_limit},
    {"const", "value dtype", USE_VALUE, call_const},
    {"IntImm FloatImm", "dtype value", USE_VALUE, call_const},
    {"meta_var likely tvm_thread_invariant ignore_loop_partition", "value", USE_VALUE, call_identity},
    {"Var SizeVar TypeVar", "name dtype bound", USE_VALUE, call_symbol},
    {"var", "dtype name", USE_VALUE, call_symbol},
    {"type_annotation", "dtype", USE_VALUE, call_type_annotation},
    {"target", "target_config host", USE_VALUE, call_target},
    {"Range", "begin end", USE_VALUE, call_range},
    {"len", "list", USE_VALUE, call_len},
    {"float", "value", USE_VALUE, call_float},
    {"Ramp ramp", "base stride lanes", USE_VALUE, call_ramp},
    {"Broadcast broadcast", "value lanes", USE_VALUE, call_broadcast},
    {"concat", "*", USE_VALUE, call_concat},
    {"slice", "vector first lanes", USE_VALUE, call_slice},
    {"Shuffle", "vectors indices", USE_VALUE, call_shuffle},
    {"machine", "dtype intrinsic *", USE_VALUE, call_machine},
    {"shuffle_xor", "value lane_bits members", USE_VALUE, call_shuffle_xor},
    {"q_multiply_shift", "x y q s", USE_VALUE, call_q_multiply_shift},
    {"q_multiply_shift_per_axis", "x y ls rs q is_lshift_required is_rshift_required", USE_VALUE,
     call_q_multiply_shift_per_axis},
    {0},
};
