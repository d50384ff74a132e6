#include "passes/plan/run_order.h"

#include "base/integer.h"
#include "passes/lower/pack.h"
#include "passes/plan/model.h"

#include <math.h>

static int lanes_in_word(DType type)
{
    return (int)ceil_div(WORD_BYTES, element_bytes(type));
}

int reordered(DType type, int distance, int place)
{
    int in_word = lanes_in_word(type), block = in_word * distance;
    return place / block * block + place % in_word * distance + place % block / in_word;
}

Exprs pack_in_order(Kernel *k, Exprs scalars, int distance, int lanes)
{
    Exprs vectors = {0};
    for (int first = 0; first < scalars.count; first += lanes) {
        Exprs some = {0};
        for (int i = first; i < first + lanes; i++)
            PUSH(k->cx, &some, scalars.at[reordered(scalars.at[0]->type, distance, i)]);
        PUSH(k->cx, &vectors, pack_lanes(k, some));
    }
    return vectors;
}

RunOrder cheapest_order(Kernel *k, Exprs scalars, int run, int lanes)
{
    int in_word = lanes_in_word(scalars.at[0]->type);
    RunOrder best = {1, INFINITY};
    for (int distance = 1; distance == 1 || (in_word > 1 && run % (distance * in_word) == 0); distance *= 2) {
        double instructions = vector_instructions(k, pack_in_order(k, scalars, distance, (int)min_i64(lanes, run)));
        best = instructions < best.instructions ? (RunOrder){distance, instructions} : best;
    }
    return best;
}
