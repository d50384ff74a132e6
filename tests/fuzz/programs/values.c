#include "program.h"

#include <inttypes.h>
#include <math.h>

/* Half way between two neighbours in a narrower type, or just beside that. */
static double near_tie(Dice *dice)
{
    DType narrow = PICK(dice, DType, TYPE(BF16), TYPE(F16), TYPE(E4M3), TYPE(E5M2), TYPE(E4M3_FNUZ), TYPE(E5M2_FNUZ));
    uint64_t bits = (uint64_t)roll(dice, roll(dice, 2) ? 8 : 1 << (element_bytes(narrow) * 8 - 1));
    double middle = (float_from_bits(narrow, bits) + float_from_bits(narrow, bits + 1)) / 2;
    return middle * PICK(dice, double, 1, 1, 1 + 0x1p-23, 1 - 0x1p-23, 1 + 0x1p-40, 1 - 0x1p-40);
}

static double special_float(Dice *dice, DType type)
{
    double sign = roll(dice, 2) ? -1 : 1;
    if (roll(dice, 4) == 3)
        return sign * near_tie(dice);
    double subnormal = float_from_bits(type, 1), normal = float_from_bits(type, UINT64_C(1) << mantissa_bits(type));
    return sign * PICK(dice, double, 0, NAN, INFINITY, NAN, INFINITY, 1, subnormal, normal, normal - subnormal,
                       float_max(type), 0.5, 2.5, M_PI / 2, 88.7, 103.9, 127.5, 448, 709.7, 65504, 0x1p31, 0x1p63);
}

static int64_t special_integer(Dice *dice, DType type)
{
    int64_t step = roll(dice, 3) - 1;
    uint64_t edge = (uint64_t)PICK(dice, int64_t, 0, integer_min(type), integer_max(type), 128, 1 << 15, 1 << 24,
                                   INT64_C(1) << 31, INT64_C(1) << 32, INT64_C(1) << 53);
    return (int64_t)(edge + (uint64_t)step);
}

Value any_value(Dice *dice, DType type, Flavor flavor)
{
    if (type.scalar == SCALAR_BOOL)
        return (Value){.integer = roll(dice, 2)};
    if (flavor == SOME_SPECIAL_VALUES)
        flavor = roll(dice, 16) == 15 ? SPECIAL_VALUES : SMALL_VALUES;
    if (flavor == SMALL_VALUES) {
        int small = PICK(dice, int, 1, 2, 0, 3, -1, -2, 4, -3);
        return cast_value(type, TYPE(I32), (Value){.integer = is_float(type) || is_signed(type) ? small : small & 7});
    }
    if (is_float(type))
        return (Value){.real = round_float(type, flavor == SPECIAL_VALUES ? special_float(dice, type)
                                                                          : (roll(dice, 40001) - 20000) / 1e4)};
    if (flavor == SPECIAL_VALUES)
        return (Value){.integer = wrap_integer(type, special_integer(dice, type))};
    int64_t bits = (int64_t)roll_bits(dice);
    return (Value){.integer = wrap_integer(type, bits >> roll(dice, 64))};
}

const char *constant_text(Ctx *cx, DType type, Value value)
{
    const char *name = scalar_name(type.scalar);
    if (type.scalar == SCALAR_BOOL)
        return value.integer ? "T.bool(True)" : "T.bool(False)";
    if (!is_float(type))
        return format_text(cx, is_signed(type) ? "T.%s(%" PRId64 ")" : "T.%s(%" PRIu64 ")", name, value.integer);
    if (isnan(value.real))
        return format_text(cx, "T.%s(\"nan\")", name);
    return format_text(cx, isinf(value.real) ? "T.%s(\"%g\")" : "T.%s(%.17g)", name, value.real);
}
