#include "ir/intern.h"

#include <math.h>

Exprs exprs_from(Ctx *cx, const Expr *items, int count)
{
    return (Exprs){(Expr *)ctx_copy(cx, (const void *)items, (size_t)count, sizeof(Expr)), count, 0};
}

Exprs operands_of(Expr e)
{
    return (Exprs){(Expr *)e->args, e->count, 0};
}

bool same_exprs(Exprs a, Exprs b)
{
    if (a.count != b.count)
        return false;
    for (int i = 0; i < a.count; i++)
        if (a.at[i] != b.at[i])
            return false;
    return true;
}

int find_expr(Exprs list, Expr e)
{
    for (int i = 0; i < list.count; i++)
        if (list.at[i] == e)
            return i;
    return -1;
}

void flatten_chain(Ctx *cx, Op op, Expr e, Exprs *operands)
{
    if (e->op != op) {
        PUSH(cx, operands, e);
        return;
    }
    flatten_chain(cx, op, e->args[0], operands);
    flatten_chain(cx, op, e->args[1], operands);
}

static Expr node(Ctx *cx, Op op, DType type, int count, const Expr *operands)
{
    if (type.lanes < 1 || type.lanes > MAX_LANES)
        fail(cx, cx->here, "a vector has 1 to %d lanes, not %d", MAX_LANES, type.lanes);
    return intern(cx, &(struct ExprNode){.op = op, .type = type, .count = count}, operands);
}

static Expr variable(Ctx *cx, const char *name, DType type, bool is_data)
{
    uint32_t id = ++cx->last_id;
    struct ExprNode var = {.op = OP_VAR, .type = type, .id = id, .hash = id, .depth = 1, .size = 1, .name = name};
    /* The prover's search follows these bits, so they come from the name and not from how much was made before. */
    uint32_t mixed = 0;
    for (const char *c = name; *c; c++)
        mixed = (mixed + (unsigned char)*c) * 0x9E3779B9U;
    var.var_mask = UINT64_C(1) << (mixed >> 26);
    var.is_data = is_data;
    return ctx_copy(cx, &var, 1, sizeof var);
}

Expr new_var(Ctx *cx, const char *name, DType type)
{
    return variable(cx, name, type, false);
}

Expr new_data_var(Ctx *cx, const char *name, DType type)
{
    return variable(cx, name, type, true);
}

static void require_value(Ctx *cx, DType type)
{
    if (type_kind(type) == KIND_NONE)
        fail(cx, cx->here, "a %s is not a number", scalar_name(type.scalar));
}

Expr value_constant(Ctx *cx, DType type, Value value)
{
    require_value(cx, type);
    if (is_float(type) && isnan(value.real))
        value.real = NAN;
    struct ExprNode head = {.op = is_float(type) ? OP_FLOAT : OP_INT, .type = with_lanes(type, 1), .value = value};
    return broadcast(cx, intern(cx, &head, NULL), type.lanes);
}

Expr constant(Ctx *cx, DType type, int64_t value)
{
    return value_constant(cx, type, cast_value(type, TYPE(I64), (Value){.integer = value}));
}

Expr real_constant(Ctx *cx, DType type, double value)
{
    return value_constant(cx, type, cast_value(type, TYPE(F64), (Value){.real = value}));
}

Expr index_constant(Ctx *cx, int64_t value)
{
    return constant(cx, TYPE(I64), value);
}

Expr boolean(Ctx *cx, bool value)
{
    return constant(cx, TYPE(BOOL), value);
}

static bool is_constant(Expr e)
{
    return e->op == OP_INT || e->op == OP_FLOAT;
}

Expr cast(Ctx *cx, DType type, Expr value)
{
    if (same_type(type, value->type))
        return value;
    require_value(cx, type);
    require_value(cx, value->type);
    if (value->type.lanes == 1 && type.lanes != 1)
        return broadcast(cx, cast(cx, with_lanes(type, 1), value), type.lanes);
    if (value->type.lanes != type.lanes)
        fail(cx, cx->here, "cannot cast %s to %s: their lanes differ", type_name(value->type).text,
             type_name(type).text);
    if (is_constant(value))
        return value_constant(cx, type, cast_value(type, value->type, value->value));
    bool is_converted_count = value->op == OP_CAST && value->args[0]->op == OP_CLZ && is_integer(value->type);
    if (value->op == OP_BROADCAST || is_converted_count)
        return cast(cx, type, value->args[0]);
    return node(cx, OP_CAST, type, 1, &value);
}

Expr reinterpret(Ctx *cx, DType type, Expr value)
{
    if (same_type(type, value->type))
        return value;
    require_value(cx, type);
    require_value(cx, value->type);
    if (type_bytes(type) != type_bytes(value->type) || type.scalar == SCALAR_BOOL || value->type.scalar == SCALAR_BOOL)
        fail(cx, cx->here, "cannot reinterpret %s as %s: their sizes differ", type_name(value->type).text,
             type_name(type).text);
    if (value->op == OP_REINTERPRET)
        return reinterpret(cx, type, value->args[0]);
    if (is_constant(value) && type.lanes == 1) {
        Value bits = value_from_bits(type, value_to_bits(value->type, value->value));
        if (!is_float(type) || !isnan(bits.real)) /* a constant does not keep a NaN's payload */
            return value_constant(cx, type, bits);
    }
    return node(cx, OP_REINTERPRET, type, 1, &value);
}

static DType common_type(Ctx *cx, DType a, DType b)
{
    require_value(cx, a);
    require_value(cx, b);
    if (a.lanes != b.lanes && a.lanes != 1 && b.lanes != 1)
        fail(cx, cx->here, "cannot combine %s with %s: their lanes differ", type_name(a).text, type_name(b).text);
    DType winner = a;
    if (is_float(a) != is_float(b))
        winner = is_float(a) ? a : b;
    else if (a.scalar == SCALAR_BOOL || b.scalar == SCALAR_BOOL)
        winner = a.scalar == SCALAR_BOOL ? b : a;
    else if (element_bytes(a) != element_bytes(b))
        winner = element_bytes(a) > element_bytes(b) ? a : b;
    else if (is_float(a) && a.scalar != b.scalar)
        fail(cx, cx->here, "cannot combine %s with %s: cast one of them", type_name(a).text, type_name(b).text);
    else if (is_signed(a))
        winner = b;
    return with_lanes(winner, a.lanes > b.lanes ? a.lanes : b.lanes);
}

static void check_operand_class(Ctx *cx, const OpInfo *info, DType type)
{
    const char *wanted = NULL;
    bool is_bool = type.scalar == SCALAR_BOOL;
    switch (info->takes) {
    case TAKES_NUMBERS: wanted = is_bool ? "numbers" : NULL; break;
    case TAKES_INTEGERS: wanted = is_integer(type) ? NULL : "integers"; break;
    case TAKES_BITS: wanted = is_float(type) ? "integers" : NULL; break;
    case TAKES_FLOATS: wanted = is_float(type) ? NULL : "floats"; break;
    case TAKES_BOOLS: wanted = is_bool ? NULL : "bools"; break;
    default: break;
    }
    if (wanted)
        fail(cx, cx->here, "T.%s takes %s, not %s", info->name, wanted, type_name(type).text);
}

static bool is_uniformly(Expr e, int64_t value)
{
    return equals_int(e->op == OP_BROADCAST ? e->args[0] : e, value);
}

/* The identities of integers and bools that need no analysis; NULL if none applies. */
static Expr fold_identity(Ctx *cx, Op op, Expr a, Expr b)
{
    switch (op) {
    case OP_ADD: return is_uniformly(a, 0) ? b : is_uniformly(b, 0) ? a : NULL;
    case OP_SUB: return is_uniformly(b, 0) ? a : NULL;
    case OP_MUL:
    case OP_AND:
        return is_uniformly(a, 1) || is_uniformly(b, 0) ? b : is_uniformly(b, 1) || is_uniformly(a, 0) ? a : NULL;
    case OP_OR:
        return is_uniformly(a, 0) || is_uniformly(b, 1) ? b : is_uniformly(b, 0) || is_uniformly(a, 1) ? a : NULL;
    case OP_FLOORDIV:
    case OP_TRUNCDIV: return is_uniformly(b, 1) ? a : NULL;
    case OP_FLOORMOD:
    case OP_TRUNCMOD: return is_uniformly(b, 1) ? constant(cx, a->type, 0) : NULL;
    default: return NULL;
    }
}

Expr operation(Ctx *cx, Op op, const Expr *operands)
{
    const OpInfo *info = op_info(op);
    DType type = operands[0]->type;
    require_value(cx, type);
    for (int i = 1; i < info->arity; i++)
        if (!same_type(type, operands[i]->type))
            type = common_type(cx, type, operands[i]->type);
    check_operand_class(cx, info, type);

    Expr converted[3] = {0};
    Value values[3] = {0};
    bool all_constant = true;
    for (int i = 0; i < info->arity; i++) {
        converted[i] = cast(cx, type, operands[i]);
        values[i] = converted[i]->value;
        all_constant &= is_constant(converted[i]);
    }
    DType result_type = info->gives_bool ? with_lanes(TYPE(BOOL), type.lanes) : type;
    /* What is undefined stays unfolded: it may stand under a guard that is never true. */
    Value result;
    if (all_constant && apply_op(op, type, values, &result))
        return value_constant(cx, result_type, result);
    Expr folded = info->arity == 2 ? fold_identity(cx, op, converted[0], converted[1]) : NULL;
    return folded ? folded : node(cx, op, result_type, info->arity, converted);
}

Expr unary(Ctx *cx, Op op, Expr a)
{
    return operation(cx, op, (Expr[]){a, a, a});
}

Expr binary_of(Ctx *cx, Op op, Operand a, Operand b)
{
    Expr left = a.expr ? a.expr : constant(cx, b.expr ? b.expr->type : TYPE(I64), a.literal);
    Expr right = b.expr ? b.expr : constant(cx, left->type, b.literal);
    return operation(cx, op, (Expr[]){left, right, right});
}

Expr if_then_else(Ctx *cx, Expr condition, Expr if_true, Expr if_false)
{
    if (condition->type.scalar != SCALAR_BOOL)
        fail(cx, cx->here, "a condition must be a bool, not %s", type_name(condition->type).text);
    DType type = common_type(cx, common_type(cx, if_true->type, if_false->type), condition->type);
    if (condition->op == OP_BROADCAST)
        condition = condition->args[0];
    Expr first = cast(cx, type, if_true);
    Expr second = cast(cx, type, if_false);
    if (is_int(condition) || first == second)
        return equals_int(condition, 0) ? second : first;
    return node(cx, OP_SELECT, type, 3, (Expr[]){condition, first, second});
}

Expr ramp(Ctx *cx, Expr base, Expr stride, int lanes)
{
    DType type = common_type(cx, base->type, stride->type);
    if (!is_integer(type) || type.lanes != 1)
        fail(cx, cx->here, "a ramp is made of scalar integers, not %s", type_name(type).text);
    base = cast(cx, type, base);
    stride = cast(cx, type, stride);
    return lanes == 1 ? base : node(cx, OP_RAMP, with_lanes(type, lanes), 2, (Expr[]){base, stride});
}

Expr broadcast(Ctx *cx, Expr scalar, int lanes)
{
    require_value(cx, scalar->type);
    if (scalar->type.lanes != 1)
        fail(cx, cx->here, "only a scalar can be broadcast, not %s", type_name(scalar->type).text);
    return lanes == 1 ? scalar : node(cx, OP_BROADCAST, with_lanes(scalar->type, lanes), 1, &scalar);
}

Expr concat(Ctx *cx, Exprs parts)
{
    if (parts.count == 0)
        fail(cx, cx->here, "a vector needs at least one lane");
    DType type = with_lanes(parts.at[0]->type, 0);
    require_value(cx, type);
    EACH (part, parts) {
        if ((*part)->type.scalar != type.scalar)
            fail(cx, cx->here, "a vector cannot hold both %s and %s", scalar_name(type.scalar),
                 scalar_name((*part)->type.scalar));
        type.lanes += (*part)->type.lanes;
    }
    return parts.count == 1 ? parts.at[0] : node(cx, OP_CONCAT, type, parts.count, parts.at);
}

Expr slice(Ctx *cx, Expr vector, int first, int lanes)
{
    if (first < 0 || lanes < 1 || lanes > vector->type.lanes - first)
        fail(cx, cx->here, "%s has no lane %d", type_name(vector->type).text, first < 0 ? first : first + lanes - 1);
    if (lanes == vector->type.lanes)
        return vector;
    if (vector->op == OP_BROADCAST)
        return broadcast(cx, vector->args[0], lanes);
    if (vector->op == OP_RAMP)
        return ramp(cx, add(cx, vector->args[0], mul(cx, vector->args[1], first)), vector->args[1], lanes);
    if (vector->op == OP_SLICE)
        return slice(cx, vector->args[0], (int)vector->integer + first, lanes);
    for (int i = 0, at = 0; vector->op == OP_CONCAT && at <= first; at += vector->args[i++]->type.lanes)
        if (first + lanes <= at + vector->args[i]->type.lanes)
            return slice(cx, vector->args[i], first - at, lanes);
    DType type = with_lanes(vector->type, lanes);
    return intern(cx, &(struct ExprNode){.op = OP_SLICE, .type = type, .integer = first, .count = 1}, &vector);
}

static bool is_four_bytes(DType type)
{
    return is_integer(type) && element_bytes(type) == 1 && type.lanes == 4;
}

Expr dot4(Ctx *cx, Expr a, Expr b, Expr addend)
{
    bool adds_a_word = same_type(addend->type, TYPE(I32)) || same_type(addend->type, TYPE(U32));
    if (!is_four_bytes(a->type) || !is_four_bytes(b->type) || !adds_a_word)
        fail(cx, cx->here, "a dot product takes two int8x4 or uint8x4 and a 32-bit integer, not %s, %s and %s",
             type_name(a->type).text, type_name(b->type).text, type_name(addend->type).text);
    return node(cx, OP_DOT4, addend->type, 3, (Expr[]){a, b, addend});
}

Expr machine(Ctx *cx, DType type, const char *intrinsic, Exprs operands)
{
    struct ExprNode head = {.op = OP_MACHINE, .type = type, .name = intrinsic, .count = operands.count};
    return intern(cx, &head, operands.at);
}

Expr shuffle_xor(Ctx *cx, Expr value, Expr lane_bits, Expr members)
{
    require_value(cx, value->type);
    if (value->type.lanes != 1 || !same_type(lane_bits->type, TYPE(I32)) || !same_type(members->type, TYPE(U32)))
        fail(cx, cx->here, "a shuffle takes a scalar, an int32 and a uint32");
    return node(cx, OP_SHUFFLE_XOR, value->type, 3, (Expr[]){value, lane_bits, members});
}

Expr with_operands(Ctx *cx, Expr e, const Expr *operands)
{
    Exprs list = {(Expr *)operands, e->count, 0};
    if (same_exprs(list, operands_of(e)))
        return e;
    switch (e->op) {
    case OP_LOAD: return load(cx, e->buffer, list);
    case OP_ADDRESS: return address_of(cx, e->buffer, list);
    case OP_CAST: return cast(cx, with_lanes(e->type, operands[0]->type.lanes), operands[0]);
    case OP_REINTERPRET: return reinterpret(cx, e->type, operands[0]);
    case OP_SELECT: return if_then_else(cx, operands[0], operands[1], operands[2]);
    case OP_RAMP: return ramp(cx, operands[0], operands[1], e->type.lanes);
    case OP_BROADCAST: return broadcast(cx, operands[0], e->type.lanes);
    case OP_CONCAT: return concat(cx, list);
    case OP_SLICE: return slice(cx, operands[0], (int)e->integer, e->type.lanes);
    case OP_DOT4: return dot4(cx, operands[0], operands[1], operands[2]);
    case OP_MACHINE: return machine(cx, e->type, e->name, list);
    case OP_SHUFFLE_XOR: return shuffle_xor(cx, operands[0], operands[1], operands[2]);
    default: return operation(cx, e->op, operands);
    }
}
