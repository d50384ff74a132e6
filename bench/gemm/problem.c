/* Results are judged by Freivalds' method, C w = A (B w) for random weights w, which covers every element for the price
 * of reading the matrices once. */
#include "problem.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { VALUE_COUNT = 1 << 16 };

/* Twice the largest cache of any target: the 256 MiB of MI300X. */
static const size_t rotation_bytes = 512 << 20;

bool is_known_gemm(const Gemm *gemm)
{
    if (gemm->input == INT8)
        return gemm->output == INT32;
    return gemm->input < ELEMENT_COUNT && element_size(gemm->input) <= 2 && gemm->output <= FLOAT32;
}

/* Of the norm of a weighted row. Summing 16384 terms in truncated float32 should lose under 1e-4, and the short sums of
 * NVIDIA's float8 instructions more. */
static double tolerance(const Gemm *gemm)
{
    return gemm->input == INT8 ? 0 : (element_size(gemm->input) == 1 ? 4e-3 : 1e-3) + 4 * element_unit(gemm->output);
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 32;
}

/* Inputs are drawn from a table, since a logarithm for each of half a billion elements would outlast the timing. */
typedef struct {
    double wide[VALUE_COUNT];
    uint16_t bits[VALUE_COUNT];
    size_t size;
    uint64_t random;
} Values;

static Values *draw_values(Element type)
{
    Values *values = allocate(1, sizeof(Values));
    for (int i = 0; i < VALUE_COUNT; i++) {
        double radius = sqrt(-2 * log(((double)next_random(&values->random) + 1) / 0x1p32));
        double normal = radius * cos((double)next_random(&values->random) / 0x1p31 * M_PI);
        values->bits[i] = type == INT8 ? (uint8_t)i : nearby_bits(type, normal);
        values->wide[i] = element_at(type, &values->bits[i], 0);
    }
    values->size = element_size(type);
    return values;
}

static size_t input_bytes(const Gemm *gemm, int rows)
{
    return (size_t)rows * (size_t)gemm->k * element_size(gemm->input);
}

static size_t output_bytes(const Gemm *gemm)
{
    return (size_t)gemm->m * (size_t)gemm->n * element_size(gemm->output);
}

/* Returns a new random matrix X, and adds X vector to `product`, or the transpose's if `transposed`. */
static void *draw_matrix(Values *values, int rows, int columns, bool transposed, const double *vector, double *product)
{
    void *matrix = allocate((size_t)rows * (size_t)columns, values->size);
    size_t at = 0;
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++, at++) {
            size_t drawn = next_random(&values->random) >> 16;
            if (values->size == 1)
                ((uint8_t *)matrix)[at] = (uint8_t)values->bits[drawn];
            else
                ((uint16_t *)matrix)[at] = values->bits[drawn];
            product[transposed ? column : row] += values->wide[drawn] * vector[transposed ? row : column];
        }
    }
    return matrix;
}

int rotating_sets(const tirc_device *device, size_t bytes)
{
    if (tirc_device_describe(device)->kind == TIRC_DEVICE_SIM)
        return 1;
    return (int)fmin(ceil((double)rotation_bytes / (double)bytes), MAX_SETS);
}

void *device_copy(tirc_device *device, const void *host, size_t bytes)
{
    void *memory;
    MUST(tirc_allocate(device, bytes, &memory, &error));
    MUST(tirc_upload(device, memory, host, bytes, &error));
    return memory;
}

Problem create_problem(tirc_device *device, Gemm gemm)
{
    Problem problem = {.gemm = gemm, .device = device};
    Values *values = draw_values(gemm.input);
    problem.host_c = allocate(output_bytes(&gemm), 1);
    problem.weights = allocate((size_t)gemm.n, sizeof(double));
    problem.weighted_sums = allocate((size_t)gemm.m, sizeof(double));
    for (int column = 0; column < gemm.n; column++) /* whole, so that integer sums are exact */
        problem.weights[column] = 64 + (double)(next_random(&values->random) >> 26);

    double *weighted_b = allocate((size_t)gemm.k, sizeof(double));
    bool transposed = gemm.is_b_transposed;
    void *b = draw_matrix(values, transposed ? gemm.n : gemm.k, transposed ? gemm.k : gemm.n, transposed,
                          problem.weights, weighted_b);
    transposed = gemm.is_a_transposed;
    void *a = draw_matrix(values, transposed ? gemm.k : gemm.m, transposed ? gemm.m : gemm.k, transposed, weighted_b,
                          problem.weighted_sums);

    size_t a_bytes = input_bytes(&gemm, gemm.m), b_bytes = input_bytes(&gemm, gemm.n), c_bytes = output_bytes(&gemm);
    while (problem.set_count < rotating_sets(device, a_bytes + b_bytes + c_bytes))
        problem.sets[problem.set_count++] = (Operands){device_copy(device, a, a_bytes), device_copy(device, b, b_bytes),
                                                       device_copy(device, problem.host_c, c_bytes)};
    free(a);
    free(b);
    free(weighted_b);
    free(values);
    return problem;
}

void destroy_problem(Problem *problem)
{
    for (int i = 0; i < problem->set_count; i++) {
        tirc_deallocate(problem->device, problem->sets[i].a);
        tirc_deallocate(problem->device, problem->sets[i].b);
        tirc_deallocate(problem->device, problem->sets[i].c);
    }
    free(problem->host_c);
    free(problem->weights);
    free(problem->weighted_sums);
}

Operands next_operands(Problem *problem)
{
    problem->last_set = (problem->last_set + 1) % problem->set_count;
    return problem->sets[problem->last_set];
}

void poison_next_result(Problem *problem)
{
    Operands operands = problem->sets[(problem->last_set + 1) % problem->set_count];
    memset(problem->host_c, 0xff, output_bytes(&problem->gemm));
    MUST(tirc_upload(problem->device, operands.c, problem->host_c, output_bytes(&problem->gemm), &error));
}

int first_wrong_row(Problem *problem)
{
    const Gemm *gemm = &problem->gemm;
    Operands operands = problem->sets[problem->last_set];
    MUST(tirc_synchronize(problem->device, NULL, &error));
    MUST(tirc_download(problem->device, problem->host_c, operands.c, output_bytes(gemm), &error));
    size_t at = 0;
    for (int row = 0; row < gemm->m; row++) {
        double sum = 0, squares = 0;
        for (int column = 0; column < gemm->n; column++, at++) {
            double term = element_at(gemm->output, problem->host_c, at) * problem->weights[column];
            sum += term;
            squares += term * term;
        }
        double allowed = tolerance(gemm) * sqrt(squares);
        if (!isfinite(sum) || fabs(sum - problem->weighted_sums[row]) > allowed)
            return row;
    }
    return -1;
}
