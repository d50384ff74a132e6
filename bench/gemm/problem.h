/* One GEMM's data, and the judge of its results. */
#pragma once

#include "elements.h"
#include "support.h"

/* Row-major C[m, n] = A B. A is [m, k], or [k, m] if transposed; B is [k, n], or [n, k] if transposed. */
typedef struct {
    int m, n, k;
    Element input, output;
    bool is_a_transposed, is_b_transposed;
} Gemm;

/* Whether a Problem can have its types. */
bool is_known_gemm(const Gemm *gemm);

typedef struct {
    void *a, *b, *c;
} Operands;

enum { MAX_SETS = 64 };

typedef struct {
    Gemm gemm;
    tirc_device *device;
    Operands sets[MAX_SETS]; /* on the device; copies of the same inputs, together larger than its caches */
    int set_count, last_set;
    void *host_c;
    double *weights, *weighted_sums;
} Problem;

Problem create_problem(tirc_device *device, Gemm gemm);
void destroy_problem(Problem *problem);
/* The set that has been out of use for longest. */
Operands next_operands(Problem *problem);
/* Fills the next set's C with NaN or -1. */
void poison_next_result(Problem *problem);
/* The first row of the latest set's C that holds a wrong element, or -1. */
int first_wrong_row(Problem *problem);

/* How many copies of so many bytes to rotate through. */
int rotating_sets(const tirc_device *device, size_t bytes);
void *device_copy(tirc_device *device, const void *host, size_t bytes);
