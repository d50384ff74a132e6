add_library(bench_support STATIC support.c)
target_include_directories(bench_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(bench_support PUBLIC tirc m)

file(GLOB gemm_sources CONFIGURE_DEPENDS gemm/*.c)
add_executable(bench-gemm ${gemm_sources})
add_executable(bench-compile compile_time.c)
add_executable(bench-replay replay_time.c)
add_executable(kit-probe kit/probe.c)
foreach(program bench-gemm bench-compile bench-replay kit-probe)
  target_link_libraries(${program} PRIVATE bench_support ${CMAKE_DL_LIBS})
endforeach()

add_executable(bench-inspect inspect.c)
target_link_libraries(bench-inspect PRIVATE bench_support -l:libjansson.a)

add_library(probe_support STATIC forms/forms.c forms/probe.c forms/synchronizing.c)
target_link_libraries(probe_support PUBLIC tirc_runtime)
# The simulator's header for TensorMap, but none of its code.
target_include_directories(probe_support PUBLIC $<TARGET_PROPERTY:tirc_sim,INTERFACE_INCLUDE_DIRECTORIES>)
add_executable(kit-forms forms/on_chip.c)
target_link_libraries(kit-forms PRIVATE probe_support)
add_executable(make-probes forms/make.c)
target_link_libraries(make-probes PRIVATE probe_support tirc_sim tirc_llvmgen)
