#include "gemm/cublas_calls.h"
#include "support/vendor_headers.h"

#include <cublasLt.h>
#include <cublas_v2.h>

SAME_VALUE(0, CUBLAS_STATUS_SUCCESS);
SAME_VALUE(BLAS_AS_IS, CUBLAS_OP_N);
SAME_VALUE(BLAS_TRANSPOSED, CUBLAS_OP_T);
SAME_VALUE(BLAS_F32, CUDA_R_32F);
SAME_VALUE(BLAS_F16, CUDA_R_16F);
SAME_VALUE(BLAS_I8, CUDA_R_8I);
SAME_VALUE(BLAS_I32, CUDA_R_32I);
SAME_VALUE(BLAS_BF16, CUDA_R_16BF);
SAME_VALUE(BLAS_E4M3, CUDA_R_8F_E4M3);
SAME_VALUE(LT_TRANSPOSE_SECOND, CUBLASLT_MATMUL_DESC_TRANSB);
SAME_VALUE(BLAS_COMPUTE_F32, CUBLAS_COMPUTE_32F);
SAME_VALUE(BLAS_COMPUTE_I32, CUBLAS_COMPUTE_32I);
SAME_VALUE(BLAS_DEFAULT_ALGORITHM, CUBLAS_GEMM_DEFAULT);
SAME_VALUE(LT_TRANSPOSE_FIRST, CUBLASLT_MATMUL_DESC_TRANSA);
SAME_VALUE(LT_MAX_WORKSPACE, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
SAME_VALUE(offsetof(LtHeuristic, algorithm), offsetof(cublasLtMatmulHeuristicResult_t, algo));
SAME_VALUE(offsetof(LtHeuristic, workspace_bytes), offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize));
SAME_VALUE(offsetof(LtHeuristic, status), offsetof(cublasLtMatmulHeuristicResult_t, state));

SAME_SIZE(int, cublasStatus_t);
SAME_SIZE(BlasHandle, cublasHandle_t);
SAME_SIZE(BlasStream, cudaStream_t);
SAME_SIZE(BlasTranspose, cublasOperation_t);
SAME_SIZE(BlasType, cudaDataType);
SAME_SIZE(BlasCompute, cublasComputeType_t);
SAME_SIZE(BlasAlgorithm, cublasGemmAlgo_t);
SAME_SIZE(LtHandle, cublasLtHandle_t);
SAME_SIZE(LtOperation, cublasLtMatmulDesc_t);
SAME_SIZE(LtLayout, cublasLtMatrixLayout_t);
SAME_SIZE(LtPreference, cublasLtMatmulPreference_t);
SAME_SIZE(LtOperationAttribute, cublasLtMatmulDescAttributes_t);
SAME_SIZE(LtPreferenceAttribute, cublasLtMatmulPreferenceAttributes_t);
SAME_SIZE(LtAlgorithm, cublasLtMatmulAlgo_t);
SAME_SIZE(LtHeuristic, cublasLtMatmulHeuristicResult_t);
#define BlasHandle cublasHandle_t
#define BlasStream cudaStream_t
#define BlasTranspose cublasOperation_t
#define BlasType cudaDataType
#define BlasCompute cublasComputeType_t
#define BlasAlgorithm cublasGemmAlgo_t
#define LtHandle cublasLtHandle_t
#define LtOperation cublasLtMatmulDesc_t
#define LtLayout cublasLtMatrixLayout_t
#define LtPreference cublasLtMatmulPreference_t
#define LtOperationAttribute cublasLtMatmulDescAttributes_t
#define LtPreferenceAttribute cublasLtMatmulPreferenceAttributes_t
#define LtAlgorithm cublasLtMatmulAlgo_t
#define LtHeuristic cublasLtMatmulHeuristicResult_t

#define X(symbol, parameters) SAME_CALL(cublasStatus_t, symbol, #symbol, parameters)
CUBLAS_CALLS(X)
