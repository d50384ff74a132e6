function(example name library)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE ${library})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} BUILD_RPATH_USE_ORIGIN ON)
endfunction()

# tests/install runs the first two.
example(plain_matmul tirc)
example(ahead_of_time tirc_rt)
example(matmul tirc)
add_test(NAME example_matmul COMMAND example_matmul ${CMAKE_CURRENT_SOURCE_DIR}/matmul_wmma.py)
example(llama_layer "tirc;m")
add_test(NAME example_llama_layer COMMAND example_llama_layer ${CMAKE_CURRENT_SOURCE_DIR}/llama/layer.py sm_90a)
set_tests_properties(example_matmul example_llama_layer PROPERTIES ENVIRONMENT TIRC_CACHE=off)
