/* The types of a GEMM's matrices. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum { FLOAT16, BFLOAT16, FLOAT32, INT8, INT32, FLOAT8, FLOAT8_FNUZ, ELEMENT_COUNT } Element;

/* By TVMScript's name; ELEMENT_COUNT if there is none. */
Element element_named(const char *name);
size_t element_size(Element type);
/* The largest relative error of one rounding. */
double element_unit(Element type);
double element_at(Element type, const void *data, size_t at);
/* The bits of a float of one or two bytes that is near the value. */
uint16_t nearby_bits(Element type, double value);
