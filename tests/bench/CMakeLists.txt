tirc_suite(bench)
target_sources(test_bench PRIVATE ../cli/shell.c)
add_dependencies(test_bench kit-programs make-probes stand_in_cuda stand_in_hip stand_in_cublas stand_in_rocblas)
find_program(PTXAS ptxas PATHS /usr/local/cuda/bin)
if(PTXAS)
  target_compile_definitions(test_bench PRIVATE PTXAS="${PTXAS}")
endif()
if(EXISTS ${CUDA_HEADERS}/cublasLt.h)
  target_sources(test_bench PRIVATE headers/cublas.c)
  target_include_directories(test_bench PRIVATE ${PROJECT_SOURCE_DIR}/bench
                             $<TARGET_PROPERTY:probe_support,INTERFACE_INCLUDE_DIRECTORIES>)
  target_include_directories(test_bench SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

# What chips have given for the kit's probes.
file(GLOB recordings CONFIGURE_DEPENDS LIST_DIRECTORIES true recordings/*)
foreach(recording ${recordings})
  cmake_path(GET recording FILENAME chip)
  add_test(NAME recording_${chip} COMMAND make-probes replay ${recording})
endforeach()

add_test(NAME measures COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/measures_test.py)
set_tests_properties(measures PROPERTIES ENVIRONMENT
                     "PYTHONPATH=${PROJECT_SOURCE_DIR}/bench/workloads;INSPECTOR=$<TARGET_FILE:bench-inspect>")

add_test(NAME ladder COMMAND ${PROJECT_SOURCE_DIR}/bench/kit/ladder $<TARGET_FILE:tirc_cli> none)
