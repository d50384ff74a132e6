#include "stand_ins/machine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const int32_t integer_one = 1, zero = 0;
static const float float_one = 1;

static const size_t sizes[] = {[HOST_F16] = 2, [HOST_BF16] = 2, [HOST_F32] = 4,
                               [HOST_I8] = 1,  [HOST_I32] = 4,  [HOST_E4M3] = 1};

static float load(const void *matrix, HostType type, int64_t at)
{
    if (type == HOST_F16)
        return (float)((const _Float16 *)matrix)[at];
    if (type == HOST_I8)
        return ((const int8_t *)matrix)[at];
    float value = 0;
    if (type == HOST_BF16) {
        memcpy((char *)&value + 2, (const uint16_t *)matrix + at, 2);
        return value;
    }
    /* As a float16, whose exponent is biased by 8 more. */
    uint8_t byte = ((const uint8_t *)matrix)[at];
    uint16_t bits = (uint16_t)((byte & 0x80) << 8 | (byte & 0x7F) << 7);
    _Float16 half;
    memcpy(&half, &bits, 2);
    return ldexpf((float)half, 8);
}

/* Returns op(X) as compact rows. */
static float *widen(const void *matrix, HostType type, bool transposed, int64_t rows, int64_t columns, int64_t ld)
{
    int64_t stored_rows = transposed ? columns : rows, stored_columns = transposed ? rows : columns;
    require(ld >= stored_rows, "a leading dimension of %ld for %ld rows", ld, stored_rows);
    device_bytes(matrix, (size_t)(ld * (stored_columns - 1) + stored_rows) * sizes[type]);
    float *wide = calloc((size_t)(rows * columns), sizeof(float));
    if (!wide)
        abort();
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            int64_t at = transposed ? row * ld + column : column * ld + row;
            wide[row * columns + column] = load(matrix, type, at);
        }
    }
    return wide;
}

static void store(const HostGemm *gemm, int64_t row, int64_t column, double value)
{
    int64_t at = column * gemm->ldc + row;
    float single = (float)value;
    switch (gemm->output) {
    case HOST_I32: ((int32_t *)gemm->c)[at] = (int32_t)value; break;
    case HOST_F16: ((_Float16 *)gemm->c)[at] = (_Float16)value; break;
    case HOST_BF16: memcpy((uint16_t *)gemm->c + at, (char *)&single + 2, 2); break;
    default: ((float *)gemm->c)[at] = single;
    }
}

void host_gemm(const char *who, HostGemm gemm, double milliseconds)
{
    require(memcmp(gemm.alpha, gemm.input == HOST_I8 ? (const void *)&integer_one : &float_one, 4) == 0,
            "alpha is not 1");
    require(memcmp(gemm.beta, &zero, 4) == 0, "beta is not 0");
    require(gemm.ldc >= gemm.m, "ldc is too small");
    device_bytes(gemm.c, (size_t)(gemm.ldc * (gemm.n - 1) + gemm.m) * sizes[gemm.output]);
    const char *wrong = getenv("STAND_IN_WRONG");
    const char *fault = wrong && strncmp(wrong, who, strlen(who)) == 0 ? wrong + strlen(who) : NULL;

    float *a = widen(gemm.a, gemm.input, gemm.transposes_a, gemm.m, gemm.k, gemm.lda);
    float *b = widen(gemm.b, gemm.input, !gemm.transposes_b, gemm.n, gemm.k, gemm.ldb);
    for (int64_t row = 0; row < gemm.m; row++) {
        for (int64_t column = 0; column < gemm.n; column++) {
            double sum = 0;
            for (int64_t i = 0; i < gemm.k; i++)
                sum += (double)a[row * gemm.k + i] * b[column * gemm.k + i];
            bool is_spoilt = fault && row == gemm.m / 3 && column == gemm.n / 2;
            if (!is_spoilt || *fault)
                store(&gemm, row, column, is_spoilt ? sum + 1 : sum);
        }
    }
    free(a);
    free(b);
    machine.milliseconds += milliseconds;
}

void run_kernel_as_gemm(void *const *values)
{
    char *words = getenv("STAND_IN_GEMM");
    if (!words)
        return;
    long m = strtol(words, &words, 10);
    long n = strtol(words, &words, 10);
    long k = strtol(words, &words, 10);
    HostGemm gemm = {.m = n, .n = m, .k = k, .ldc = n, .beta = &zero};
    static const HostType pairs[][2] = {
        {HOST_F16, HOST_F32}, {HOST_I8, HOST_I32}, {HOST_F16, HOST_F16}, {HOST_E4M3, HOST_BF16}};
    const HostType *types = pairs[strtoul(words, &words, 10) % 4];
    gemm.input = types[0];
    gemm.output = types[1];
    gemm.transposes_a = strtol(words, &words, 10);
    gemm.lda = gemm.transposes_a ? k : n;
    gemm.transposes_b = strtol(words, &words, 10);
    gemm.ldb = gemm.transposes_b ? m : k;
    gemm.alpha = gemm.input == HOST_I8 ? (const void *)&integer_one : &float_one;
    gemm.b = *(void **)values[0];
    gemm.a = *(void **)values[1];
    gemm.c = *(void **)values[2];
    host_gemm("kernel", gemm, 0);
}
