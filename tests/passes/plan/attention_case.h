/* One attention, written out as TVMScript in one of many ways, and computed in float64 to compare with. */
#pragma once

#include "../lower/harness.h"

typedef enum { BY_MIN_VALUE, BY_INFINITY, ADDING_MIN_VALUE, ADDING_INFINITY, ADDING_A_BILLION, HIDING_COUNT } Hiding;
typedef enum { SCALED_SCORES, DIVIDED_SCORES, SCALED_QUERIES, SCALED_TERMS, SCALED_EXPONENTS, SCALING_COUNT } Scaling;
typedef enum { ALL_KEYS, MASKED_LENGTHS, SKIPPED_LENGTHS } Lengths;
typedef enum { QUERIES, KEYS, VALUES, RESULT, LENGTHS, TABLE, BIAS, EXTRA } AttentionParam;
typedef enum { NO_EXTRA, LOG_SUM_OUTPUT, SINK_INPUT, GATE_INPUT, EXTRA_COUNT } Extra;

typedef struct {
    /* What it computes. */
    int batches, key_heads, group, queries, keys, depth, width;
    const char *type, *result_type; /* the second may be NULL for the same */
    bool is_causal;
    int window; /* 0 for none */
    Hiding hiding;
    Lengths lengths;
    int page; /* the keys in one; 0 without a page table */
    bool has_bias, has_cap;
    Extra extra;
    double loudness; /* what the queries are multiplied by; 0 for 1 */

    /* How it is written. */
    bool is_symbolic, has_heads_first, has_keys_last;
    Scaling scaling;
    bool uses_exp2, divides_first, takes_reciprocal, sums_mass_last, rounds_scores;
    bool copies_values_late; /* by a sum of one term, which stands between the scores and the mix */

    const int *given_lengths; /* may be NULL */
    uint64_t seed;
} AttentionCase;

/* The trial points to the script, and has inputs of its own, which may be changed. */
Trial attention_trial(const AttentionCase *c, const char *target, Script *script);
void free_inputs(Trial *trial);
/* How far the results are from the reference, over what rounding allows. NaN must be where that has it. */
double attention_error(const AttentionCase *c, const Memory *memory);

double float_at(const char *type, const void *buffer, int64_t index);
void set_float(const char *type, void *buffer, int64_t index, double value);
