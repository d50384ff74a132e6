pkg_check_modules(check REQUIRED IMPORTED_TARGET check)

# Optional: where these are installed, tirc's own declarations are compiled against them.
find_path(CUDA_HEADERS cudaTypedefs.h PATHS /usr/local/cuda/include)
find_path(HIP_HEADERS hip/hip_runtime_api.h PATHS /opt/rocm/include)

add_library(test_main STATIC support/main.c support/dice.c)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_main PUBLIC PkgConfig::check -l:libjansson.a)
target_compile_definitions(test_main PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")

# tirc_suite(NAME [LIBRARY...] [SHARDS N]) builds the C files of the current folder as one Check suite. A long one is run
# in shards, and first, so that no core waits for it at the end.
function(tirc_suite name)
  cmake_parse_arguments(suite "" SHARDS "" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE test_main ${suite_UNPARSED_ARGUMENTS})
  if(NOT suite_SHARDS)
    add_test(NAME ${name} COMMAND test_${name})
    return()
  endif()
  math(EXPR last "${suite_SHARDS} - 1")
  foreach(shard RANGE ${last})
    add_test(NAME ${name}_${shard} COMMAND test_${name})
    set_tests_properties(${name}_${shard} PROPERTIES COST 100 ENVIRONMENT "TIRC_SHARDS=${suite_SHARDS};TIRC_SHARD=${shard}")
  endforeach()
endfunction()

file(GLOB_RECURSE suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites ${CMAKE_CURRENT_LIST_FILE})
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
