/* Random valid functions, with their schedules and inputs. */
#pragma once

#include "case.h"
#include "support/dice.h"

/* What compilers are known to get wrong. A case has a set of these. */
#define TRAITS(X)                                                    \
    X(PARTIAL_WARP, "reduction over a partial warp")                 \
    X(STRIDED_LANES, "reduction over strided lanes")                 \
    X(SEVERAL_GROUPS, "several reductions to a block")               \
    X(SMALL_TYPE_LANES, "reduction of a small type across threads")  \
    X(GUARDED_BARRIER, "shared memory under a guard")                \
    X(LONG_GRID, "dimension too long for its grid axis")             \
    X(ODD_PITCH, "odd pitch")                                        \
    X(VECTORIZED, "vectorized loop")                                 \
    X(VAST_OFFSET, "offset beyond 32 bits")                          \
    X(WIDE_INDEX, "index arithmetic beyond 32 bits")                 \
    X(NEGATIVE_DIVISION, "division with a negative operand")         \
    X(PADDING, "padding")                                            \
    X(GUARDED_DIVISION, "guarded division")                          \
    X(GATHER, "gather")                                              \
    X(SCATTER, "scatter")                                            \
    X(IN_PLACE, "in-place write to what another stage has read")     \
    X(CARRIED, "carried dependence")                                 \
    X(SPECIAL_EXTREMES, "max or argmax of NaN, infinities and ties") \
    X(SPECIAL_CASTS, "such values cast to bfloat16 or float8")       \
    X(SPECIAL_MATH, "math function at the edges of its domain")      \
    X(PACKED_SIGN, "sign extension of a packed value")               \
    X(ODD_INIT, "reduction that does not start from its identity")   \
    X(CONTRACTION, "contraction")                                    \
    X(TENSORIZED, "tensorized loops")                                \
    X(SHORT_LOOP, "loop that may be empty for some elements")        \
    X(REPEATS, "loop that only repeats")                             \
    X(OWN_HEADER, "extent or guard that reads the stage's result")   \
    X(SCRATCH, "buffer allocated in each iteration")                 \
    X(SEVERAL_REDUCERS, "several reducers in one block")             \
    X(EMPTY, "size of 0")

typedef enum {
#define X(id, ...) TRAIT_##id,
    TRAITS(X)
#undef X
        TRAIT_COUNT
} Trait;

/* Sets bit `1 << trait` of `*traits` for each that the case has. */
Case generate_case(Ctx *cx, Dice *dice, uint32_t *traits);
