#include "stand_ins/machine.h"

#include <stdio.h>

enum { NONE = 111, TRANSPOSE = 112, MILLISECONDS = 2 };

int rocblas_create_handle(void **handle)
{
    *handle = create_object(BLAS_OBJECT);
    return 0;
}

int rocblas_destroy_handle(void *handle)
{
    destroy_object(handle, BLAS_OBJECT);
    return 0;
}

int rocblas_get_version_string(char *text, size_t size)
{
    snprintf(text, size, "5.1.0");
    return 0;
}

static HostType host_type(int type)
{
    switch (type) {
    case 150: return HOST_F16;
    case 151: return HOST_F32;
    case 160: return HOST_I8;
    case 162: return HOST_I32;
    case 168: return HOST_BF16;
    default: violation("the unknown type %d", type);
    }
}

int rocblas_gemm_ex(void *handle, int op_a, int op_b, int m, int n, int k, const void *alpha, const void *a, int a_type,
                    int lda, const void *b, int b_type, int ldb, const void *beta, const void *c, int c_type, int ldc,
                    void *d, int d_type, int ldd, int compute_type, int algorithm, int32_t solution, uint32_t flags)
{
    live_object(handle, BLAS_OBJECT);
    require((op_a == NONE || op_a == TRANSPOSE) && (op_b == NONE || op_b == TRANSPOSE), "unknown operations");
    require(c == d && ldc == ldd && algorithm == 0 && solution == 0 && flags == 0, "not a standard GEMM in place");
    require(a_type == b_type && c_type == d_type && compute_type == (host_type(a_type) == HOST_I8 ? 162 : 151),
            "mixed types");
    host_gemm("peer",
              (HostGemm){host_type(a_type), host_type(d_type), op_a == TRANSPOSE, op_b == TRANSPOSE, m, n, k, lda, ldb,
                         ldd, a, b, alpha, beta, d},
              MILLISECONDS);
    return 0;
}
