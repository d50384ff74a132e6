# Libraries with the names of the vendors' own, which a test finds first on its search path. They are written from the
# vendors' documents, and share no declaration with tirc.
add_library(stand_in SHARED machine.c signatures.c gemm.c)
target_include_directories(stand_in PUBLIC ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(stand_in PROPERTIES C_VISIBILITY_PRESET default)
target_link_libraries(stand_in PRIVATE m)

function(stand_in target folder name version)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE stand_in)
  # The callers declare these functions with types of their own.
  target_compile_options(${target} PRIVATE -Wno-missing-prototypes $<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} C_VISIBILITY_PRESET default
                                             LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

stand_in(stand_in_cuda drivers cuda 1 cuda.c)
stand_in(stand_in_hip drivers amdhip64 7 hip.c)
stand_in(stand_in_hip5 old amdhip64 5 hip.c)
target_compile_definitions(stand_in_hip5 PRIVATE BEFORE_ROCM_6)
stand_in(stand_in_wrong_cuda old cuda 1 hip.c)
stand_in(stand_in_cublas blas cublas 13 cublas.c)
stand_in(stand_in_cublas_lt blas cublasLt 13 cublas_lt.c)
stand_in(stand_in_rocblas blas rocblas 5 rocblas.c)
target_link_libraries(stand_in_cublas PRIVATE stand_in_cuda stand_in_cublas_lt)
target_link_libraries(stand_in_cublas_lt PRIVATE stand_in_cuda)
stand_in(stand_in_parallel_cuda parallel cuda 1 parallel_cuda.c)
