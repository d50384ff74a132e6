#include "peer.h"

#include <stdio.h>

enum { AS_IS = 111, TRANSPOSED = 112, F16 = 150, F32 = 151, I8 = 160, I32 = 162, BF16 = 168, STANDARD_ALGORITHM = 0 };

#define ROCBLAS_CALLS(X)                                                                                               \
    X(rocblas_create_handle, (void **))                                                                                \
    X(rocblas_destroy_handle, (void *))                                                                                \
    X(rocblas_get_version_string, (char *, size_t))                                                                    \
    X(rocblas_gemm_ex, (void *, int, int, int, int, int, const void *, const void *, int, int, const void *, int, int, \
                        const void *, const void *, int, int, void *, int, int, int, int, int32_t, uint32_t))

ROCBLAS_CALLS(DECLARE_BLAS_CALL)

static void *handle;

static bool open_rocblas(void *library, tirc_device *device, char *text, size_t size)
{
    (void)device;
    ROCBLAS_CALLS(BIND_BLAS_CALL)
    int status = rocblas_create_handle(&handle);
    if (status != 0)
        snprintf(text, size, "rocblas_create_handle failed with status %d", status);
    else if (rocblas_get_version_string(text, size) != 0)
        snprintf(text, size, "of unknown version");
    return status == 0;
}

static void close_rocblas(void)
{
    if (rocblas_destroy_handle(handle) != 0)
        warnx("rocblas_destroy_handle failed");
}

/* rocblas_gemm_ex takes no float8. */
static const int types[ELEMENT_COUNT] = {
    [FLOAT16] = F16, [BFLOAT16] = BF16, [FLOAT32] = F32, [INT8] = I8, [INT32] = I32};

static int begin_gemm(const Gemm *gemm)
{
    return types[gemm->input] != 0;
}

static void end_gemm(void)
{
}

static int run_gemm(int way, const Gemm *gemm, Operands on)
{
    (void)way;
    int input = types[gemm->input], output = types[gemm->output];
    return rocblas_gemm_ex(handle, gemm->is_b_transposed ? TRANSPOSED : AS_IS,
                           gemm->is_a_transposed ? TRANSPOSED : AS_IS, gemm->n, gemm->m, gemm->k, gemm_scalar(gemm, 1),
                           on.b, input, b_pitch(gemm), on.a, input, a_pitch(gemm), gemm_scalar(gemm, 0), on.c, output,
                           gemm->n, on.c, output, gemm->n, input == I8 ? I32 : F32, STANDARD_ALGORITHM, 0, 0);
}

static const char *way_name(int way)
{
    (void)way;
    return "rocblas_gemm_ex";
}

const Peer rocblas_peer = {
    .name = "rocBLAS",
    .libraries = {"librocblas.so.5", "librocblas.so.4", "librocblas.so.3", "librocblas.so.0", "librocblas.so"},
    .open = open_rocblas,
    .close = close_rocblas,
    .begin = begin_gemm,
    .end = end_gemm,
    .run = run_gemm,
    .way_name = way_name,
};
