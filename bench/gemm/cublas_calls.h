/* What the benchmark uses of cuBLAS 11 and later. tests/bench checks every line against NVIDIA's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void *BlasHandle;
typedef void *BlasStream;
typedef void *LtHandle;
typedef void *LtOperation;
typedef void *LtLayout;
typedef void *LtPreference;

typedef enum { BLAS_AS_IS = 0, BLAS_TRANSPOSED = 1 } BlasTranspose;
typedef enum { BLAS_F32 = 0, BLAS_F16 = 2, BLAS_I8 = 3, BLAS_I32 = 10, BLAS_BF16 = 14, BLAS_E4M3 = 28 } BlasType;
typedef enum { BLAS_COMPUTE_F32 = 68, BLAS_COMPUTE_I32 = 72 } BlasCompute;
typedef enum { BLAS_DEFAULT_ALGORITHM = -1 } BlasAlgorithm;
typedef enum { LT_TRANSPOSE_FIRST = 3, LT_TRANSPOSE_SECOND = 4 } LtOperationAttribute;
typedef enum { LT_MAX_WORKSPACE = 1 } LtPreferenceAttribute;

typedef struct {
    uint64_t opaque[8];
} LtAlgorithm;

typedef struct {
    LtAlgorithm algorithm;
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
} LtHeuristic;

#define CUBLAS_CALLS(X)                                                                                         \
    X(cublasCreate_v2, (BlasHandle *))                                                                          \
    X(cublasDestroy_v2, (BlasHandle))                                                                           \
    X(cublasGetVersion_v2, (BlasHandle, int *))                                                                 \
    X(cublasSetWorkspace_v2, (BlasHandle, void *, size_t))                                                      \
    X(cublasGemmEx,                                                                                             \
      (BlasHandle, BlasTranspose, BlasTranspose, int, int, int, const void *, const void *, BlasType, int,      \
       const void *, BlasType, int, const void *, void *, BlasType, int, BlasCompute, BlasAlgorithm))           \
    X(cublasLtCreate, (LtHandle *))                                                                             \
    X(cublasLtDestroy, (LtHandle))                                                                              \
    X(cublasLtMatmulDescCreate, (LtOperation *, BlasCompute, BlasType))                                         \
    X(cublasLtMatmulDescSetAttribute, (LtOperation, LtOperationAttribute, const void *, size_t))                \
    X(cublasLtMatmulDescDestroy, (LtOperation))                                                                 \
    X(cublasLtMatrixLayoutCreate, (LtLayout *, BlasType, uint64_t, uint64_t, int64_t))                          \
    X(cublasLtMatrixLayoutDestroy, (LtLayout))                                                                  \
    X(cublasLtMatmulPreferenceCreate, (LtPreference *))                                                         \
    X(cublasLtMatmulPreferenceSetAttribute, (LtPreference, LtPreferenceAttribute, const void *, size_t))        \
    X(cublasLtMatmulPreferenceDestroy, (LtPreference))                                                          \
    X(cublasLtMatmulAlgoGetHeuristic,                                                                           \
      (LtHandle, LtOperation, LtLayout, LtLayout, LtLayout, LtLayout, LtPreference, int, LtHeuristic *, int *)) \
    X(cublasLtMatmul,                                                                                           \
      (LtHandle, LtOperation, const void *, const void *, LtLayout, const void *, LtLayout, const void *,       \
       const void *, LtLayout, void *, LtLayout, const LtAlgorithm *, void *, size_t, BlasStream))
