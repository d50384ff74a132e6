# libFuzzer harnesses, which `make fuzz` builds and runs. Other builds compile them too, so that they stay current.
set(src ${PROJECT_SOURCE_DIR}/src)

# A harness takes headers from the room, and code from the files after it, so that it need not link LLVM.
function(tirc_fuzzer name room)
  add_library(harness_${name} OBJECT ${name}.c)
  set(includes ${src}/cli $<TARGET_PROPERTY:${room},INCLUDE_DIRECTORIES>)
  target_include_directories(harness_${name} PRIVATE ${includes})
  if(TIRC_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name} $<TARGET_OBJECTS:harness_${name}> ${ARGN})
    target_include_directories(fuzz_${name} PRIVATE ${includes})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${name} PRIVATE tirc_passes tirc_runtime)
  endif()
endfunction()

tirc_fuzzer(script tirc_ir)
tirc_fuzzer(trace tirc_passes)
tirc_fuzzer(npy tirc_api ${src}/cli/npy.c)
tirc_fuzzer(module tirc_api ${src}/api/saved.c ${src}/api/arguments.c)
