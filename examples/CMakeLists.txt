function(example name library)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE ${library})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} BUILD_RPATH_USE_ORIGIN ON)
endfunction()

# checked_example(NAME ARGUMENT...) is one that checks its own results, and so is a test too.
function(checked_example name)
  example(${name} "tirc;m")
  add_test(NAME example_${name} COMMAND example_${name} ${ARGN})
  set_tests_properties(example_${name} PROPERTIES ENVIRONMENT "TIRC_CACHE=off;TIRC_RECORDS=off")
endfunction()

# tests/install runs these two.
example(plain_matmul tirc)
example(ahead_of_time tirc_rt)

checked_example(matmul ${CMAKE_CURRENT_SOURCE_DIR}/matmul_wmma.py)
checked_example(row_sum)
checked_example(prepared_weights)
checked_example(llama_layer ${CMAKE_CURRENT_SOURCE_DIR}/llama/layer.py sm_90a)

add_custom_target(examples DEPENDS example_plain_matmul example_ahead_of_time example_matmul example_row_sum
                                   example_prepared_weights example_llama_layer)
