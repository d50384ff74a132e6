# Python itself is not built with the sanitizers.
if(TIRC_SANITIZE)
  return()
endif()

add_library(python_witness MODULE ../stand_ins/witness.c)
target_link_libraries(python_witness PRIVATE stand_in)
set_target_properties(python_witness PROPERTIES C_VISIBILITY_PRESET default)
target_compile_options(python_witness PRIVATE -Wno-missing-prototypes)

# The tests import what a wheel would hold, from a folder of its own.
set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
add_test(NAME python_install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component python --prefix ${site})
set_tests_properties(python_install PROPERTIES FIXTURES_SETUP python_package)

function(python_test name)
  # Debian's Python is the one with NumPy.
  add_test(NAME python_${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set(environment PYTHONPATH=${site}:${PROJECT_SOURCE_DIR}/tests/kernels/python TIRC_CACHE=off TIRC_RECORDS=off ${ARGN})
  set_tests_properties(python_${name} PROPERTIES FIXTURES_REQUIRED python_package ENVIRONMENT "${environment}")
endfunction()

python_test(compile)
python_test(host)
python_test(gpu LD_LIBRARY_PATH=$<TARGET_FILE_DIR:stand_in_cuda> WITNESS=$<TARGET_FILE:python_witness>)
