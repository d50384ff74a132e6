#include "passes/analysis/fields.h"

#include "base/integer.h"
#include "passes/analysis/exact.h"

enum { WIDEST_BITS = 64, MAX_FIELD_BITS = 8, NO_SOURCE = -1, MAX_CONSTANT = 1 << 16, MAX_DEPTH = 64 };

/* Bit `from` of the source, or 0 if that is NO_SOURCE; then inverted if it `is_flipped`. */
typedef struct {
    int16_t from;
    bool is_flipped;
} Bit;

/* An integer, extended as its type says. */
typedef struct {
    Expr source;
    Bit at[WIDEST_BITS];
} Bits;

static const Bit clear_bit = {NO_SOURCE, false};

static bool same_bit(Bit a, Bit b)
{
    return a.from == b.from && a.is_flipped == b.is_flipped;
}

static void extend_bits(Bits *bits, DType type)
{
    int width = 8 * element_bytes(type);
    for (int i = width; i < WIDEST_BITS; i++)
        bits->at[i] = is_signed(type) ? bits->at[width - 1] : clear_bit;
}

static void shift_bits(Bits *bits, int down, bool keeps_sign)
{
    const Bits old = *bits;
    for (int i = 0; i < WIDEST_BITS; i++) {
        int from = i + down;
        bits->at[i] =
            from < 0 || (from >= WIDEST_BITS && !keeps_sign) ? clear_bit : old.at[min_i64(from, WIDEST_BITS - 1)];
    }
}

static void mask_bits(Bits *bits, Op op, uint64_t mask)
{
    for (int i = 0; i < WIDEST_BITS; i++) {
        bool is_set = mask >> i & 1;
        if (op == OP_BIT_XOR)
            bits->at[i].is_flipped ^= is_set;
        else if (is_set == (op == OP_BIT_OR))
            bits->at[i] = (Bit){NO_SOURCE, is_set};
    }
}

/* The operand of which the operation only moves, sets or flips bits; NULL if it does more. */
static Expr moved_operand(Expr e, int64_t *constant)
{
    if (e->op == OP_CAST || e->op == OP_REINTERPRET)
        return is_integer(e->args[0]->type) && e->args[0]->type.lanes == 1 ? e->args[0] : NULL;
    if (e->count != 2)
        return NULL;
    bool is_mask = e->op == OP_BIT_AND || e->op == OP_BIT_OR || e->op == OP_BIT_XOR;
    int at = (is_mask || e->op == OP_MUL) && is_int(e->args[0]) ? 0 : 1;
    if (!is_int(e->args[at]))
        return NULL;
    *constant = e->args[at]->integer;
    bool is_shift = (e->op == OP_SHL || e->op == OP_SHR) && *constant >= 0 && *constant / 8 < element_bytes(e->type);
    bool is_scaling = (e->op == OP_MUL || e->op == OP_FLOORDIV || e->op == OP_FLOORMOD) && is_power_of_two(*constant);
    return is_mask || is_shift || is_scaling ? e->args[1 - at] : NULL;
}

static void trace_bits(Expr e, Bits *bits)
{
    int64_t constant = 0;
    Expr operand = moved_operand(e, &constant);
    if (operand)
        trace_bits(operand, bits);
    switch (operand ? e->op : OP_VAR) {
    case OP_VAR:
        bits->source = e;
        for (int i = 0; i < WIDEST_BITS; i++)
            bits->at[i] = (Bit){(int16_t)i, false};
        break;
    case OP_SHL: shift_bits(bits, -(int)constant, false); break;
    case OP_SHR: shift_bits(bits, (int)constant, is_signed(e->type)); break;
    case OP_MUL: shift_bits(bits, -__builtin_ctzll((uint64_t)constant), false); break;
    case OP_FLOORDIV: shift_bits(bits, __builtin_ctzll((uint64_t)constant), is_signed(e->type)); break;
    case OP_FLOORMOD: mask_bits(bits, OP_BIT_AND, (uint64_t)constant - 1); break;
    case OP_BIT_AND:
    case OP_BIT_OR:
    case OP_BIT_XOR: mask_bits(bits, e->op, (uint64_t)constant); break;
    default: break;
    }
    extend_bits(bits, e->type);
}

BitField field_in_word(Kernel *k, Expr e)
{
    Ctx *cx = k->cx;
    int bytes = element_bytes(e->type), each = WORD_BYTES / bytes;
    if (each > 1 && e->op == OP_LOAD && is_private(e->buffer) && e->count == 1 &&
        known_divisor(k->an, e->buffer->shape.at[0]) % each == 0) {
        Expr index = e->args[0], within = simplify(k->an, floormod(cx, index, each));
        if (is_int(within)) {
            Expr first = simplify(k->an, sub(cx, index, within));
            Expr all = load(cx, e->buffer, EXPRS(cx, ramp(cx, first, constant(cx, first->type, 1), each)));
            return (BitField){reinterpret(cx, TYPE(U32), all), 8 * bytes * (int)within->integer, 8 * bytes, 0};
        }
    }
    Expr integer = is_float(e->type) ? reinterpret(cx, unsigned_type(bytes), e) : e;
    return (BitField){cast(cx, TYPE(U32), integer), 0, 8 * bytes, 0};
}

static bool read_field(Kernel *k, Expr e, Quantized *number)
{
    Bits bits;
    trace_bits(e, &bits);
    int first = bits.at[0].from, count = 0;
    uint32_t flipped = 0;
    for (; first != NO_SOURCE && count < MAX_FIELD_BITS && bits.at[count].from == first + count; count++)
        flipped |= (uint32_t)bits.at[count].is_flipped << count;
    bool has_sign = count && same_bit(bits.at[count], bits.at[count - 1]);
    if (!count || !e->is_data || first % WORD_BITS + count > WORD_BITS || (has_sign && e->type.scalar == SCALAR_U64))
        return false;
    for (int i = count; i < WIDEST_BITS; i++)
        if (!same_bit(bits.at[i], has_sign ? bits.at[count - 1] : clear_bit))
            return false;
    Expr source = bits.source;
    if (element_bytes(source->type) > WORD_BYTES)
        source = cast(k->cx, TYPE(U32), binary(k->cx, OP_SHR, source, first - first % WORD_BITS));
    BitField whole = field_in_word(k, source);
    uint32_t sign = has_sign ? 1U << (count - 1) : 0;
    *number =
        (Quantized){{whole.word, whole.offset + first % WORD_BITS, count, flipped ^ sign}, .constant = -(int64_t)sign};
    return true;
}

static Interval quantized_range(const Quantized *number)
{
    return (Interval){number->constant - number->zero_range.high,
                      number->constant + (INT64_C(1) << number->field.bits) - 1 - number->zero_range.low};
}

static bool read_modular(Kernel *k, Expr e, Quantized *number);

bool read_quantized(Kernel *k, Expr e, Quantized *number)
{
    return e->depth <= MAX_DEPTH && read_modular(k, e, number) && fits_range(quantized_range(number), e->type);
}

static bool take_away(Kernel *k, Expr e, int sign, Quantized *number)
{
    Interval range = is_float(e->type) ? (Interval){0} : bounds(k->an, e);
    if ((is_float(e->type) && !is_whole(k, e, &range)) || range.low < -MAX_CONSTANT || range.high > MAX_CONSTANT)
        return false;
    if (range.low == range.high) {
        number->constant -= sign * range.low;
        return true;
    }
    if (sign < 0 || number->zero)
        return false;
    number->zero = e;
    number->zero_range = range;
    return true;
}

static bool has_same_field(const Quantized *a, const Quantized *b)
{
    return a->field.word == b->field.word && a->field.offset == b->field.offset && a->field.bits == b->field.bits &&
           a->field.flipped == b->field.flipped && !a->zero && !b->zero;
}

/* q < 8 ? q : q - 16, and the like. */
static bool read_sign_choice(Kernel *k, Expr e, Quantized *number)
{
    Expr test = e->args[0];
    if (test->op != OP_LT && test->op != OP_LE)
        return false;
    int limit_at = is_int(test->args[1]);
    Quantized tested, upper;
    if (!is_int(test->args[limit_at]) || !read_quantized(k, test->args[!limit_at], &tested) ||
        !read_quantized(k, e->args[2 - limit_at], number) || !read_modular(k, e->args[1 + limit_at], &upper))
        return false;
    int64_t half = INT64_C(1) << (tested.field.bits - 1);
    bool limit_is_lower = (test->op == OP_LE) == limit_at;
    if (!has_same_field(&tested, number) || !has_same_field(&tested, &upper) ||
        test->args[limit_at]->integer != tested.constant + half - limit_is_lower ||
        upper.constant != number->constant - 2 * half)
        return false;
    number->field.flipped ^= (uint32_t)half;
    number->constant -= half;
    return true;
}

/* An integer may have wrapped, until it is widened or converted. */
static bool read_modular(Kernel *k, Expr e, Quantized *number)
{
    bool is_modular = is_integer(e->type), is_read = false;
    if (is_modular && read_field(k, e, number))
        return true;
    if (e->op == OP_CAST) {
        Expr inner = e->args[0];
        bool narrows = is_modular && is_integer(inner->type) && element_bytes(e->type) <= element_bytes(inner->type);
        is_read = (narrows ? read_modular : read_quantized)(k, inner, number) &&
                  (!is_float(inner->type) || fits_range(quantized_range(number), e->type));
    } else if (e->op == OP_ADD || e->op == OP_SUB) {
        int at = e->op == OP_ADD && !e->args[0]->is_data;
        is_read =
            read_modular(k, e->args[at], number) && take_away(k, e->args[1 - at], e->op == OP_SUB ? 1 : -1, number);
    } else if (e->op == OP_SELECT) {
        is_read = read_sign_choice(k, e, number);
    }
    return is_read && (is_modular || fits_range(quantized_range(number), e->type));
}
