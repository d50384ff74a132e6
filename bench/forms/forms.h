/* The forms that have probes. */
#pragma once

#include "base/containers.h"
#include "runtime/device.h"

/* `body` is LLVM IR in which [TYPE] stands for a thread's next operand, and [N TYPE] for N of them, each with its type
 * before it. It leaves its result in %r. It sees %tid, %scrambled, the tile in shared memory (%tile, and %row, which is
 * 16 bytes for each thread, in a scrambled order), and the same in global memory (%in, %in.row). It may use an
 * %mbarrier, and the form's tensor %map. G and L are short for global and shared pointers. */
typedef struct {
    const char *name, *result, *body;
    /* Small whole numbers of the first type fill the tile and the operands, so that sums are exact in any order, except
     * that float operands hold floats. h is float16, b bfloat16, e and m float8 with 3 and 2 bits of fraction, f
     * float32, and i is any bytes. */
    char numbers;
    bool repeats_half_waves; /* in its factors */
    bool is_cluster;         /* of two blocks, of which the first gives the output */
    uint32_t ulps;           /* by which a chip's float32 results may differ */
    const TensorMap *map;    /* over the tile in the input, or in the output */
    bool maps_output;
} Form;

typedef VEC(Form) Forms;

Forms list_forms(Ctx *cx);

/* synchronizing.c */
const char *block_barrier(bool is_amd);
void add_synchronizing_forms(Ctx *cx, Forms *forms);
