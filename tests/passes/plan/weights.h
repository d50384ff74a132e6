/* Weights in the formats that models come in: as TVMScript, as data, and as their values worked out in C. */
#pragma once

#include "../lower/harness.h"
#include "base/dtype.h"

typedef enum { UNSIGNED, BY_SHIFTS, BY_FLIP, BY_CHOICE, BY_DIVISION /* unsigned too */, FIELD_SPELLINGS } FieldSpelling;
typedef enum { NO_ZERO, INTEGER_ZERO, FLOAT_ZERO, LOADED_ZERO, LOADED_FLOAT_ZERO, ZERO_KINDS } ZeroKind;

typedef struct {
    Scalar stored;
    int bits; /* of a field; 0 for whole elements */
    FieldSpelling spelling;
    bool is_transposed; /* stored as [k, n] */
    bool packs_rows;    /* a word has several n, not several k */
    ZeroKind zero;
    int group;       /* of k, for zeros and scales; 0 without scales */
    int scaled_rows; /* that share a scale; 0 stands for 1 */
    Scalar computed, scale, result;
} Format;

/* Y[m, n] = the sum over k of X[m, k] * weight[n, k] */
typedef struct {
    Format format;
    Scalar activation;
    bool scales_activations; /* by the same groups, in float32 */
    int m, n, k;
    bool is_symbolic[3];
} Layer;

/* Runs Y[n, k] = weight[n, k] on every value of a byte in every place of a word, and expects the very bits. */
void expect_exact_weights(const Format *format, const char *target, Dice *dice);

void write_layer(const Layer *layer, Script *script, Trial *trial);
/* Against the evaluator, and against sums in float64. */
void expect_right_layer(const Layer *layer, Trial trial, Dice *dice);
/* One of those that have the word in them; NULL if none has. */
const char *any_choice_with(const Choices *choices, const char *word, Dice *dice);
