#include "stand_ins/cublas.h"

enum { GEMM_EX_MILLISECONDS = 6 };

int cublasCreate_v2(void **handle)
{
    return create_blas_handle(handle);
}

int cublasDestroy_v2(void *handle)
{
    return destroy_blas_object(handle);
}

int cublasGetVersion_v2(void *handle, int *version)
{
    live_object(handle, BLAS_OBJECT);
    *version = 130102;
    return 0;
}

int cublasSetWorkspace_v2(void *handle, void *workspace, size_t size)
{
    live_object(handle, BLAS_OBJECT);
    device_bytes(workspace, size);
    return 0;
}

int cublasGemmEx(void *handle, int op_a, int op_b, int m, int n, int k, const void *alpha, const void *a, int a_type,
                 int lda, const void *b, int b_type, int ldb, const void *beta, void *c, int c_type, int ldc,
                 int compute_type, int algorithm)
{
    live_object(handle, BLAS_OBJECT);
    require(algorithm == -1, "algorithm %d", algorithm);
    HostType input = input_type(a_type, b_type, compute_type);
    if (input == HOST_E4M3)
        return NOT_SUPPORTED;
    host_gemm("peer", (HostGemm){input, host_type(c_type), op_a, op_b, m, n, k, lda, ldb, ldc, a, b, alpha, beta, c},
              GEMM_EX_MILLISECONDS);
    return 0;
}
