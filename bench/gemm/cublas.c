/* Way 0 is cublasGemmEx. The others are cuBLASLt's top heuristics. */
#include "cublas_calls.h"
#include "peer.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_HEURISTICS = 8 };

/* What NVIDIA recommends for Hopper and later. */
static const uint64_t workspace_bytes = 32 << 20;

CUBLAS_CALLS(DECLARE_BLAS_CALL)

static struct {
    tirc_device *device;
    void *workspace;
    BlasHandle handle;
    LtHandle lt;
    LtPreference preference;
    LtOperation operation;
    LtLayout a, b, c;
    LtHeuristic heuristics[MAX_HEURISTICS];
} blas;

static void check(const char *call, int status)
{
    if (status != 0)
        errx(EXIT_FAILURE, "%s failed with status %d", call, status);
}

#define CHECKED(call, ...) check(#call, call(__VA_ARGS__))

/* libcublas depends on libcublasLt, so one handle reaches both. */
static bool open_cublas(void *library, tirc_device *device, char *text, size_t size)
{
    CUBLAS_CALLS(BIND_BLAS_CALL)
    int status = cublasCreate_v2(&blas.handle);
    if (status != 0) {
        snprintf(text, size, "cublasCreate failed with status %d", status);
        return false;
    }
    int version;
    blas.device = device;
    MUST(tirc_allocate(device, workspace_bytes, &blas.workspace, &error));
    CHECKED(cublasGetVersion_v2, blas.handle, &version);
    CHECKED(cublasSetWorkspace_v2, blas.handle, blas.workspace, workspace_bytes);
    CHECKED(cublasLtCreate, &blas.lt);
    CHECKED(cublasLtMatmulPreferenceCreate, &blas.preference);
    CHECKED(cublasLtMatmulPreferenceSetAttribute, blas.preference, LT_MAX_WORKSPACE, &workspace_bytes,
            sizeof(workspace_bytes));
    snprintf(text, size, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    return true;
}

static void close_cublas(void)
{
    CHECKED(cublasLtMatmulPreferenceDestroy, blas.preference);
    CHECKED(cublasLtDestroy, blas.lt);
    CHECKED(cublasDestroy_v2, blas.handle);
    tirc_deallocate(blas.device, blas.workspace);
}

typedef struct {
    BlasType input, output, scale;
    BlasCompute compute;
    BlasTranspose of_a, of_b;
} Types;

static Types types_of(const Gemm *gemm)
{
    static const BlasType types[ELEMENT_COUNT] = {[FLOAT16] = BLAS_F16, [BFLOAT16] = BLAS_BF16, [FLOAT32] = BLAS_F32,
                                                  [INT8] = BLAS_I8,     [INT32] = BLAS_I32,     [FLOAT8] = BLAS_E4M3};
    bool is_integer = gemm->input == INT8;
    return (Types){types[gemm->input],
                   types[gemm->output],
                   is_integer ? BLAS_I32 : BLAS_F32,
                   is_integer ? BLAS_COMPUTE_I32 : BLAS_COMPUTE_F32,
                   gemm->is_a_transposed ? BLAS_TRANSPOSED : BLAS_AS_IS,
                   gemm->is_b_transposed ? BLAS_TRANSPOSED : BLAS_AS_IS};
}

static LtLayout row_major(BlasType type, int rows, int pitch)
{
    LtLayout layout;
    CHECKED(cublasLtMatrixLayoutCreate, &layout, type, (uint64_t)pitch, (uint64_t)rows, pitch);
    return layout;
}

static int begin_gemm(const Gemm *gemm)
{
    Types types = types_of(gemm);
    CHECKED(cublasLtMatmulDescCreate, &blas.operation, types.compute, types.scale);
    CHECKED(cublasLtMatmulDescSetAttribute, blas.operation, LT_TRANSPOSE_FIRST, &types.of_b, sizeof(types.of_b));
    CHECKED(cublasLtMatmulDescSetAttribute, blas.operation, LT_TRANSPOSE_SECOND, &types.of_a, sizeof(types.of_a));
    blas.a = row_major(types.input, gemm->is_a_transposed ? gemm->k : gemm->m, a_pitch(gemm));
    blas.b = row_major(types.input, gemm->is_b_transposed ? gemm->n : gemm->k, b_pitch(gemm));
    blas.c = row_major(types.output, gemm->m, gemm->n);
    int count = 0;
    int status = cublasLtMatmulAlgoGetHeuristic(blas.lt, blas.operation, blas.b, blas.a, blas.c, blas.c,
                                                blas.preference, MAX_HEURISTICS, blas.heuristics, &count);
    return gemm->input == FLOAT8_FNUZ ? 0 : status == 0 ? 1 + count : 1;
}

static void end_gemm(void)
{
    CHECKED(cublasLtMatrixLayoutDestroy, blas.a);
    CHECKED(cublasLtMatrixLayoutDestroy, blas.b);
    CHECKED(cublasLtMatrixLayoutDestroy, blas.c);
    CHECKED(cublasLtMatmulDescDestroy, blas.operation);
}

static int run_gemm(int way, const Gemm *gemm, Operands on)
{
    const void *alpha = gemm_scalar(gemm, 1), *beta = gemm_scalar(gemm, 0);
    if (way > 0)
        return cublasLtMatmul(blas.lt, blas.operation, alpha, on.b, blas.b, on.a, blas.a, beta, on.c, blas.c, on.c,
                              blas.c, &blas.heuristics[way - 1].algorithm, blas.workspace, workspace_bytes, NULL);
    Types types = types_of(gemm);
    return cublasGemmEx(blas.handle, types.of_b, types.of_a, gemm->n, gemm->m, gemm->k, alpha, on.b, types.input,
                        b_pitch(gemm), on.a, types.input, a_pitch(gemm), beta, on.c, types.output, gemm->n,
                        types.compute, BLAS_DEFAULT_ALGORITHM);
}

static const char *way_name(int way)
{
    return way > 0 ? "cublasLtMatmul" : "cublasGemmEx";
}

const Peer cublas_peer = {
    .name = "cuBLAS",
    .libraries = {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11", "libcublas.so"},
    .open = open_cublas,
    .close = close_cublas,
    .begin = begin_gemm,
    .end = end_gemm,
    .run = run_gemm,
    .way_name = way_name,
};
