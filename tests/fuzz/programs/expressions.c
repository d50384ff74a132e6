/* Expressions, from tables of forms. In a form:
 *
 *   $x  a value of the form's type that depends on a load     $k  a constant of the type
 *   $y  any value of the type                                 $n  one that is not 0
 *   $0  one $x, the same wherever it stands                   $s  a number of bits to shift by
 *   $c  a condition                                           $m  the type's highest bit
 *   $p  a small integer of iterators and sizes                $t  the type's name
 *   $i  an iterator or size                                   $o  an $x of another type
 *   $d  a small Python integer that is not 0                  $b  an $x of another type of the same size */
#include "program.h"

#include <string.h>

typedef struct {
    const char *text;
    int weight;
    uint32_t traits;
} Form;

#define HAS(trait) (1U << TRAIT_##trait)

// clang-format off
static const Form index_forms[] = {
    {"$p + $d", 3, 0}, {"$p + $p", 2, 0}, {"$p - $p", 2, 0}, {"$p * $d", 2, 0},
    {"($p - $p) // $d", 2, HAS(NEGATIVE_DIVISION)}, {"($p - 9) % $d", 2, HAS(NEGATIVE_DIVISION)},
    {"$p // $d", 2, 0}, {"$p % $d", 2, 0}, {"T.truncdiv($p - 5, $d)", 1, 0}, {"T.truncmod($p - 5, $d)", 1, 0},
    {"$p // ($i + 1)", 1, 0}, {"$p % ($i + 1)", 1, 0}, {"T.min($p, $p)", 1, 0}, {"T.max($p, $p)", 1, 0},
    {"T.Select($p < $p, $p, $p)", 1, 0}, {"$p >> 1", 1, 0}, {"$p & 6", 1, 0}, {"$p ^ 5", 1, 0}, {"T.abs($p - 3)", 1, 0},
    {"T.int32(T.int8($p))", 1, 0}, {"T.int32(T.uint8($p) - T.uint8(3))", 1, 0},
    {"T.int64($p) * 1073741827 // 1073741824", 1, HAS(WIDE_INDEX)}, {"T.int64($p) * 3000000019 % 1009", 1, HAS(WIDE_INDEX)},
    {"T.int32(T.uint32($p) * T.uint32(2654435761) >> T.uint32(22))", 1, HAS(WIDE_INDEX)},
};

static const Form index_tests[] = {
    {"$p < $p", 3, 0}, {"$p <= $p", 2, 0}, {"$p == $p", 1, 0}, {"$p != $p", 1, 0}, {"$p >= $d", 2, 0}, {"$p % 2 == 0", 1, 0},
};

static const Form data_tests[] = {
    {"$x < $y", 2, 0}, {"$x > $y", 2, 0}, {"$x <= $y", 1, 0}, {"$x >= $y", 1, 0}, {"$x == $y", 1, 0}, {"$x != $y", 1, 0},
    {"not $x < $y", 1, 0}, {"$0 == $0", 1, 0}, {"$c and $c", 1, 0}, {"$c or $c", 1, 0}, {"T.bool($x)", 1, 0},
};

static const Form bool_forms[] = {
    {"$x and $c", 2, 0}, {"$c or $x", 2, 0}, {"not $x", 1, 0}, {"$x != $x", 1, 0}, {"T.Select($c, $x, $y)", 1, 0},
    {"T.Cast(\"bool\", $o)", 2, 0},
};

static const Form integer_forms[] = {
    {"$x + $y", 8, 0}, {"$x - $y", 3, 0}, {"$y - $x", 2, 0}, {"$x * $y", 6, 0}, {"-$x", 1, 0}, {"T.abs($x)", 1, 0},
    {"T.min($x, $y)", 2, 0}, {"T.max($y, $x)", 2, 0}, {"T.Select($c, $x, $y)", 2, 0}, {"T.if_then_else($c, $x, $y)", 3, 0},
    {"T.Cast(\"$t\", $o)", 4, 0}, {"T.reinterpret(\"$t\", $b)", 1, 0},
    {"$x // $n", 2, HAS(NEGATIVE_DIVISION)}, {"$x % $n", 2, HAS(NEGATIVE_DIVISION)},
    {"T.truncdiv($x, $n)", 1, 0}, {"T.truncmod($x, $n)", 1, 0}, {"$x * $n // $n", 1, 0}, {"($0 + $k) - $0", 1, 0},
    {"T.if_then_else($0 != 0, $y // $0, $y)", 1, HAS(GUARDED_DIVISION)},
    {"T.if_then_else($0 > 0, $y % $0, $y)", 1, HAS(GUARDED_DIVISION)},
    {"T.if_then_else($0 == 0, $y, T.truncdiv($k, $0))", 1, HAS(GUARDED_DIVISION)},
    {"$x & $y", 1, 0}, {"$x | $y", 1, 0}, {"$x ^ $y", 1, 0}, {"~$x", 1, 0}, {"$x << $s", 1, 0}, {"$x >> $s", 1, 0},
    {"$y << ($x & $m)", 1, 0}, {"$x >> ($y & $m)", 1, 0}, {"T.popcount($x)", 1, 0}, {"T.Cast(\"$t\", T.clz($x))", 1, 0},
};

static const Form exact_float_forms[] = {
    {"T.max($x, $y)", 3, 0}, {"T.min($y, $x)", 2, 0}, {"-$x", 1, 0}, {"T.abs($x)", 1, 0},
    {"T.Select($c, $x, $y)", 2, 0}, {"T.if_then_else($c, $x, $y)", 2, 0}, {"T.Cast(\"$t\", $o)", 4, 0},
    {"T.floor($x)", 1, 0}, {"T.ceil($x)", 1, 0}, {"T.round($x)", 1, 0}, {"T.trunc($x)", 1, 0},
    {"T.Select(T.isnan($0), $y, $0)", 1, 0}, {"T.Select(T.isinf($x), $y, $x)", 1, 0},
    {"T.Cast(\"$t\", T.Cast(\"bfloat16\", $x))", 1, 0}, {"T.Cast(\"$t\", T.Cast(\"float8_e4m3fn\", $x))", 1, 0},
};

static const Form rounding_forms[] = {
    {"$x + $y", 6, 0}, {"$x * $y", 6, 0}, {"$x - $y", 3, 0}, {"$x / $n", 1, 0}, {"$y / $x", 1, 0}, {"$x * $y + $y", 2, 0},
    {"$0 * $0", 1, 0}, {"$0 - $0", 1, 0}, {"T.fma($x, $y, $y)", 1, 0}, {"T.exp($x)", 1, 0}, {"T.sqrt(T.abs($x))", 1, 0},
};

static const char *const functions_of_one[] = {
    "exp", "exp2", "exp10", "sigmoid", "log", "log2", "log10", "log1p", "erf", "sin", "cos", "tan", "asin", "acos", "atan",
    "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "sqrt", "rsqrt",
};

static const char *const functions_of_two[] = {"pow", "fmod", "atan2", "hypot", "copysign", "nextafter"};
// clang-format on

static const char *pick_form(Program *p, const Form *forms, int count)
{
    int total = 0;
    for (int i = 0; i < count; i++)
        total += forms[i].weight;
    for (int left = roll(p->dice, total); left >= forms->weight; forms++)
        left -= forms->weight;
    p->traits |= forms->traits;
    return forms->text;
}

#define FORM_OF(p, forms) pick_form(p, forms, COUNT_OF(forms))

static const char *integer_constant(Program *p, DType type, int64_t value)
{
    return constant_text(p->cx, type, cast_value(type, TYPE(I64), (Value){.integer = value}));
}

const char *any_constant(Program *p, DType type)
{
    Flavor flavor = one_in(p, 4) ? (p->is_wild ? SPECIAL_VALUES : ORDINARY_VALUES) : SMALL_VALUES;
    return constant_text(p->cx, type, any_value(p->dice, type, flavor));
}

const char *converted(Program *p, const char *text, DType from, DType to)
{
    if (same_type(from, to))
        return text;
    bool is_short = to.scalar == SCALAR_BF16 || (is_float(to) && element_bytes(to) == 1);
    note_trait(p, TRAIT_SPECIAL_CASTS, p->is_wild && is_float(from) && is_short);
    return format_text(p->cx, "T.Cast(\"%s\", %s)", scalar_name(to.scalar), text);
}

static const char *iterator_or_size(Program *p)
{
    if (p->iterators.count && !one_in(p, 6))
        return p->iterators.at[p->iterators.count - 1 - roll(p->dice, p->iterators.count)].name;
    return format_text(p->cx, "T.int32(%s)", p->extents.at[roll(p->dice, p->extents.count)].text);
}

static const char *any_operand(Program *p, DType type, int depth)
{
    switch (roll(p->dice, 10)) {
    case 0:
    case 1:
    case 2: return any_constant(p, type);
    case 3: return format_text(p->cx, "T.Cast(\"%s\", %s)", scalar_name(type.scalar), index_expression(p, 1));
    case 4:
        if (is_float(type) && element_bytes(type) > 1)
            return add_setting(p, "s", type, any_value(p->dice, type, p->is_wild ? SOME_SPECIAL_VALUES : SMALL_VALUES));
        __attribute__((fallthrough));
    default: return data_expression(p, type, depth);
    }
}

/* A float would show the sign and payload of its NaN, which are the device's choice. */
static DType other_signedness(DType type)
{
    int distance = SCALAR_U8 - SCALAR_I8;
    return (DType){(Scalar)((int)type.scalar + (is_signed(type) ? distance : -distance)), 1};
}

static const char *placeholder_text(Program *p, char letter, DType type, int depth)
{
    switch (letter) {
    case 'x': return data_expression(p, type, depth);
    case 'y': return any_operand(p, type, depth);
    case 'c': return any_condition(p, depth);
    case 'p': return index_expression(p, depth);
    case 'i': return iterator_or_size(p);
    case 'd': return PICK(p->dice, const char *, "1", "2", "3", "4", "7", "8", "-1", "-2", "-3", "-4");
    case 'k': return any_constant(p, type);
    case 'n': return integer_constant(p, type, PICK(p->dice, int64_t, 2, 3, 4, 7, 16, 1, -1, -2, -3, -8, 100));
    case 's': return integer_constant(p, type, roll(p->dice, element_bytes(type) * 8));
    case 'm': return integer_constant(p, type, element_bytes(type) * 8 - 1);
    case 't': return scalar_name(type.scalar);
    case 'o': return data_expression(p, any_type(p), depth);
    default: return data_expression(p, other_signedness(type), depth);
    }
}

static const char *expand(Program *p, const char *form, DType type, int depth)
{
    Text text = {0};
    const char *shared = NULL;
    for (const char *at = form; *at; at++) {
        if (*at != '$') {
            text_append(p->cx, &text, at, 1);
        } else if (*++at == '0') {
            shared = shared ? shared : data_expression(p, type, depth - 1);
            text_printf(p->cx, &text, "%s", shared);
        } else {
            text_printf(p->cx, &text, "%s", placeholder_text(p, *at, type, depth - 1));
        }
    }
    return format_text(
        p->cx, strncmp(form, "T.", 2) == 0 && form[strlen(form) - 1] == ')' && !strstr(form, ") ") ? "%s" : "(%s)",
        text.at);
}

const char *index_expression(Program *p, int depth)
{
    open_span(p->dice);
    bool is_leaf = depth <= 0 || !roll(p->dice, 3);
    const char *text = is_leaf ? iterator_or_size(p) : expand(p, FORM_OF(p, index_forms), TYPE(I32), depth);
    close_span(p->dice);
    return text;
}

const char *any_condition(Program *p, int depth)
{
    open_span(p->dice);
    const char *text = NULL;
    if (depth < 0 || !one_in(p, 2)) {
        text = expand(p, FORM_OF(p, index_tests), TYPE(I32), 2);
    } else {
        DType type = any_type(p);
        text = expand(p, FORM_OF(p, data_tests), type.scalar == SCALAR_BOOL ? TYPE(I8) : type, depth);
    }
    close_span(p->dice);
    return text;
}

/* Its sign is extended in one of the ways that people write. */
const char *packed_field(Program *p, DType type)
{
    Ctx *cx = p->cx;
    DType word = PICK(p->dice, DType, TYPE(U32), TYPE(I32), TYPE(U8), TYPE(I8), TYPE(U16));
    int bits = PICK(p->dice, int, 4, 4, 2, 8, 1), half = 1 << (bits - 1), count = element_bytes(word) * 8 / bits;
    Iterator along = p->iterators.at[p->iterators.count - 1 - roll(p->dice, p->iterators.count)];
    Extents shape = {0};
    Text indices = {0};
    EACH (iterator, p->iterators) {
        bool is_along = iterator->name == along.name;
        Extent words = {format_text(cx, "((%s + %d) // %d)", along.extent.text, count - 1, count),
                        (along.extent.value + count - 1) / count};
        PUSH(cx, &shape, is_along ? words : iterator->extent);
        text_printf(cx, &indices, "%s // %d, ", iterator->name, is_along ? count : 1);
    }
    Tensor *words = add_tensor(p, "W", word, shape);
    words->is_param = true;
    const char *field = format_text(cx, "T.int32(%s[%s] >> T.%s(%s %% %d * %d) & %d)", words->name, indices.at,
                                    scalar_name(word.scalar), along.name, count, bits, 2 * half - 1);
    int way = roll(p->dice, 5);
    note_trait(p, TRAIT_PACKED_SIGN, way > 1);
    const char *ways[] = {field, format_text(cx, "(%s - %d)", field, half),
                          format_text(cx, "((%s ^ %d) - %d)", field, half, half),
                          format_text(cx, "(%s << %d >> %d)", field, 32 - bits, 32 - bits),
                          format_text(cx, "T.Select(%s >= %d, %s - %d, %s)", field, half, field, 2 * half, field)};
    return converted(p, ways[way], TYPE(I32), type);
}

static const char *data_leaf(Program *p, DType type)
{
    if (p->locals.count && one_in(p, 2)) {
        Local local = p->locals.at[roll(p->dice, p->locals.count)];
        return converted(p, local.text, local.type, type);
    }
    return p->iterators.count && p->iterators.count <= 4 && one_in(p, 20) ? packed_field(p, type)
                                                                          : any_load(p, type, false);
}

static const char *float_form(Program *p)
{
    int kind = p->c.is_exact ? 5 : roll(p->dice, p->is_wild ? 14 : 8);
    if (kind < 5)
        return FORM_OF(p, rounding_forms);
    if (kind < 7)
        return FORM_OF(p, exact_float_forms);
    note_trait(p, TRAIT_SPECIAL_MATH, p->is_wild);
    if (one_in(p, 5))
        return format_text(p->cx, "T.%s($x, $y)", functions_of_two[roll(p->dice, COUNT_OF(functions_of_two))]);
    return format_text(p->cx, "T.%s($x)", functions_of_one[roll(p->dice, COUNT_OF(functions_of_one))]);
}

const char *data_expression(Program *p, DType type, int depth)
{
    open_span(p->dice);
    const char *text = NULL;
    if (!roll(p->dice, 4) || depth <= 0)
        text = data_leaf(p, type);
    else if (is_float(type))
        text = expand(p, float_form(p), type, depth);
    else
        text = expand(p, is_integer(type) ? FORM_OF(p, integer_forms) : FORM_OF(p, bool_forms), type, depth);
    close_span(p->dice);
    return text;
}
