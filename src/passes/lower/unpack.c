#include "passes/lower/unpack.h"

#include "passes/analysis/exact.h"
#include "passes/analysis/fields.h"
#include "passes/lower/pack.h"

enum { BYTE_SIGN = 0x80 };

static uint32_t in_every_part(DType type, uint64_t bits)
{
    return (uint32_t)bits * (uint32_t)(UINT32_MAX / ((UINT64_C(1) << 8 * element_bytes(type)) - 1));
}

static Expr word_op(Ctx *cx, Op op, Expr word, uint32_t operand)
{
    return operand || op == OP_BIT_AND ? binary(cx, op, word, constant(cx, TYPE(U32), operand)) : word;
}

/* The part of the word, as a value of the type, that the field's first bit is in. */
static Expr part_of(Ctx *cx, DType type, Expr word, const BitField *field)
{
    int bytes = element_bytes(type);
    return slice(cx, reinterpret(cx, with_lanes(type, WORD_BYTES / bytes), word), field->offset / (8 * bytes), 1);
}

/* The field at bit `position` of its part, over `background`, and likewise in the word's other parts. */
static Expr isolated(Ctx *cx, DType type, const BitField *field, int position, uint64_t background)
{
    Expr word = word_op(cx, OP_SHR, field->word, (uint32_t)(field->offset % (8 * element_bytes(type)) - position));
    word = word_op(cx, OP_BIT_AND, word, in_every_part(type, ((UINT64_C(1) << field->bits) - 1) << position));
    return word_op(cx, OP_BIT_XOR, word, in_every_part(type, background | field->flipped << position));
}

/* Fields stay where they are if they can, or else move by half a part, so that they share their shifts. */
static int mantissa_position(DType type, const BitField *field)
{
    for (int period = 8 * element_bytes(type); period >= 8; period /= 2)
        if (field->offset % period + field->bits <= mantissa_bits(type))
            return field->offset % period;
    return 0;
}

/* In the mantissa of the power of two whose last place is 1, a field is that power plus its value. NULL if the type is
 * too narrow for that. */
static Expr fields_as_floats(Kernel *k, DType type, const Quantized *numbers, int count)
{
    Ctx *cx = k->cx;
    Exprs biased = {0}, biases = {0}, zeros = {0};
    bool has_zeros = false;
    for (const Quantized *number = numbers; number != numbers + count; number++) {
        int position = mantissa_position(type, &number->field);
        int64_t power = INT64_C(1) << (mantissa_bits(type) - position), bias = power - number->constant;
        Interval taken = {bias + number->zero_range.low, bias + number->zero_range.high};
        if (number->field.bits > mantissa_bits(type) || !fits_range(taken, type) ||
            !fits_range((Interval){bias, bias}, type) || !fits_range(number->zero_range, type))
            return NULL;
        Expr word = isolated(cx, type, &number->field, position, float_to_bits(type, (double)power));
        PUSH(cx, &biased, part_of(cx, type, word, &number->field));
        PUSH(cx, &biases, constant(cx, type, bias));
        has_zeros |= number->zero != NULL;
        PUSH(cx, &zeros, number->zero ? cast(cx, type, number->zero) : constant(cx, type, 0));
    }
    Expr taken = concat(cx, biases);
    if (has_zeros)
        taken = add(cx, pack_lanes(k, zeros), taken);
    return sub(cx, join_lanes(cx, biased), taken);
}

/* The lanes of the float32 vector are exact in bfloat16. */
static Expr upper_halves(Ctx *cx, Expr vector)
{
    Expr halves = reinterpret(cx, with_lanes(TYPE(BF16), 2 * vector->type.lanes), vector);
    Exprs parts = {0};
    for (int i = 0; i < vector->type.lanes; i++)
        PUSH(cx, &parts, slice(cx, halves, 2 * i + 1, 1));
    return concat(cx, parts);
}

/* Counted from the type's least value no byte is negative, so none borrows from its neighbour. */
static Expr fields_as_bytes(Ctx *cx, DType type, const Quantized *numbers, int count)
{
    Exprs lanes = {0};
    for (const Quantized *number = numbers; number != numbers + count; number++) {
        if (number->field.bits == 8 || (number->zero && is_float(number->zero->type)))
            return NULL;
        Expr word = isolated(cx, type, &number->field, 0, 0);
        if (number->constant || number->zero) {
            Expr raise = constant(cx, TYPE(U32), number->constant - integer_min(type));
            raise = number->zero ? sub(cx, raise, cast(cx, TYPE(U32), number->zero)) : raise;
            word = add(cx, word, mul(cx, raise, in_every_part(type, 1)));
            word = word_op(cx, OP_BIT_XOR, word, in_every_part(type, is_signed(type) ? BYTE_SIGN : 0));
        }
        PUSH(cx, &lanes, part_of(cx, type, word, &number->field));
    }
    return join_lanes(cx, lanes);
}

static bool is_outer_load(Expr e)
{
    return e->op == OP_LOAD && !is_private(e->buffer);
}

/* Words that are still in memory are better loaded as a vector, unless the lanes share them. */
static bool would_split_loads(Expr first_word, Expr second_word)
{
    return first_word != second_word && has_part(first_word, is_outer_load);
}

static Expr unpack_fields(Kernel *k, Exprs lanes)
{
    DType type = lanes.at[0]->type;
    Quantized first;
    if (!read_quantized(k, lanes.at[0], &first))
        return NULL;
    Quantized *numbers = NEW_ARRAY(k->cx, Quantized, lanes.count);
    for (int i = 0; i < lanes.count; i++)
        if (!read_quantized(k, lanes.at[i], &numbers[i]))
            return NULL;
    if (would_split_loads(numbers[0].field.word, numbers[1].field.word))
        return NULL;
    if (is_integer(type))
        return fields_as_bytes(k->cx, type, numbers, lanes.count);
    if (type.scalar != SCALAR_BF16)
        return fields_as_floats(k, type, numbers, lanes.count);
    Expr packed = target_has(k->target, CAP_BFLOAT16_PAIRS) ? fields_as_floats(k, type, numbers, lanes.count) : NULL;
    Expr wide = packed || 2 * lanes.count > MAX_LANES ? NULL : fields_as_floats(k, TYPE(F32), numbers, lanes.count);
    return wide ? upper_halves(k->cx, wide) : packed;
}

/* Each half of the word has an e4m3 in its upper byte. One place lower, its fields are those of a float16 that is 256
 * times too small, subnormals included. Only NaN's code carries into the exponent's top bit. */
static Expr e4m3_fields(Ctx *cx, Expr word)
{
    Expr magnitude = word_op(cx, OP_BIT_AND, word_op(cx, OP_SHR, word, 1), 0x3f803f80);
    Expr nan = word_op(cx, OP_BIT_AND, add(cx, magnitude, 0x00800080), 0x40004000);
    return binary(cx, OP_BIT_OR, binary(cx, OP_BIT_OR, magnitude, nan), word_op(cx, OP_BIT_AND, word, 0x80008000));
}

static Expr widen_float8(Kernel *k, Exprs lanes)
{
    Ctx *cx = k->cx;
    Scalar from = lanes.at[0]->op == OP_CAST ? lanes.at[0]->args[0]->type.scalar : SCALAR_VOID;
    if ((from != SCALAR_E4M3 && from != SCALAR_E5M2) || target_has(k->target, CAP_CONVERT_FLOAT8))
        return NULL;
    Exprs halves = {0};
    EACH (lane, lanes) {
        if ((*lane)->op != OP_CAST || (*lane)->args[0]->type.scalar != from)
            return NULL;
        BitField code = field_in_word(k, (*lane)->args[0]);
        if (would_split_loads(code.word, NULL))
            return NULL;
        Expr word = word_op(cx, OP_SHL, code.word, code.offset % 16 ? 0 : 8);
        word = from == SCALAR_E4M3 ? e4m3_fields(cx, word) : word_op(cx, OP_BIT_AND, word, 0xff00ff00);
        PUSH(cx, &halves, part_of(cx, TYPE(F16), word, &code));
    }
    Expr vector = join_lanes(cx, halves);
    return cast(cx, with_lanes(lanes.at[0]->type, lanes.count), from == SCALAR_E4M3 ? mul(cx, vector, 256) : vector);
}

/* A small integer times a 16-bit float is exact in float32, so rounding that is multiplying in 16 bits. */
static Expr narrowed_product(Kernel *k, Expr e)
{
    Expr product = e->op == OP_CAST && element_bytes(e->type) == 2 ? e->args[0] : NULL;
    Quantized number;
    if (!product || product->op != OP_MUL || !widens(e->type, product->type) ||
        !(read_quantized(k, product->args[0], &number) || read_quantized(k, product->args[1], &number)))
        return NULL;
    Expr first = exactly_as(k, e->type, product->args[0]), second = exactly_as(k, e->type, product->args[1]);
    return first && second ? mul(k->cx, first, second) : NULL;
}

static Expr narrow_products(Kernel *k, Exprs lanes)
{
    Exprs narrowed = {0};
    EACH (lane, lanes) {
        Expr product = narrowed_product(k, *lane);
        if (!product)
            return NULL;
        PUSH(k->cx, &narrowed, product);
    }
    return pack_lanes(k, narrowed);
}

Expr unpack_lanes(Kernel *k, Exprs lanes)
{
    DType type = lanes.at[0]->type;
    int bytes = element_bytes(type);
    if (lanes.count < 2 || type.lanes > 1 || bytes > WORD_BYTES)
        return NULL;
    if (bytes == 1)
        return is_integer(type) ? unpack_fields(k, lanes) : NULL;
    if (!is_float(type))
        return NULL;
    Expr vector = unpack_fields(k, lanes);
    vector = vector ? vector : widen_float8(k, lanes);
    return vector ? vector : narrow_products(k, lanes);
}
