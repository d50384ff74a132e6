#include "elements.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
    double unit;
} elements[ELEMENT_COUNT] = {
    [FLOAT16] = {"float16", 2, 0x1p-11},
    [BFLOAT16] = {"bfloat16", 2, 0x1p-8},
    [FLOAT32] = {"float32", 4, 0x1p-24},
    [INT8] = {"int8", 1, 0},
    [INT32] = {"int32", 4, 0},
    [FLOAT8] = {"float8_e4m3fn", 1, 0x1p-4},
    [FLOAT8_FNUZ] = {"float8_e4m3fnuz", 1, 0x1p-4},
};

Element element_named(const char *name)
{
    Element type = 0;
    while (type < ELEMENT_COUNT && strcmp(elements[type].name, name) != 0)
        type++;
    return type;
}

size_t element_size(Element type)
{
    return elements[type].size;
}

double element_unit(Element type)
{
    return elements[type].unit;
}

typedef union {
    uint32_t bits;
    float value;
} Single;

typedef union {
    uint16_t bits;
    _Float16 value;
} Half;

/* Only inputs have these types, and no input is NaN. */
static double float8_value(uint8_t bits, int bias)
{
    int exponent = bits >> 3 & 15, fraction = bits & 7;
    return (bits & 0x80 ? -1 : 1) * ldexp(exponent ? 8 + fraction : 2 * fraction, exponent - bias - 3);
}

double element_at(Element type, const void *data, size_t at)
{
    switch (type) {
    case FLOAT16: return (double)(Half){((const uint16_t *)data)[at]}.value;
    case BFLOAT16: return (Single){(uint32_t)((const uint16_t *)data)[at] << 16}.value;
    case FLOAT32: return ((const float *)data)[at];
    case INT8: return ((const int8_t *)data)[at];
    case INT32: return ((const int32_t *)data)[at];
    default: return float8_value(((const uint8_t *)data)[at], type == FLOAT8 ? 7 : 8);
    }
}

uint16_t nearby_bits(Element type, double value)
{
    if (type == FLOAT16)
        return (Half){.value = (_Float16)value}.bits;
    if (type == BFLOAT16)
        return (uint16_t)((Single){.value = (float)value}.bits >> 16);
    uint8_t magnitude = 1;
    while (magnitude < 0x7E && element_at(type, &magnitude, 0) < fabs(value))
        magnitude++;
    return (uint16_t)(magnitude | (value < 0 ? 0x80 : 0));
}
