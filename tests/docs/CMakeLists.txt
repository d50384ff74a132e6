# Like tests/python, whose package this imports.
if(TIRC_SANITIZE)
  return()
endif()

add_test(NAME docs COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py)
set(environment BUILD_DIR=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_BINARY_DIR}/tests/python/site)
set_tests_properties(docs PROPERTIES FIXTURES_REQUIRED python_package ENVIRONMENT "${environment}")
