tirc_suite(install)
target_sources(test_install PRIVATE ../cli/shell.c)
if(TIRC_SANITIZE)
  set(sanitize -fsanitize=${TIRC_SANITIZE})
endif()
target_compile_definitions(test_install PRIVATE CMAKE="${CMAKE_COMMAND}" CC="${CMAKE_C_COMPILER}" LIB="${CMAKE_INSTALL_LIBDIR}"
                           SANITIZE="${sanitize}")
add_dependencies(test_install tirc_cli tirc_rt stand_in_cuda)
