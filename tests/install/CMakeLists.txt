tirc_suite(install)
target_sources(test_install PRIVATE ../cli/shell.c)
target_compile_definitions(test_install PRIVATE CMAKE="${CMAKE_COMMAND}" CC="${CMAKE_C_COMPILER}" LIB="${CMAKE_INSTALL_LIBDIR}"
                           SANITIZE="$<$<BOOL:${TIRC_SANITIZE}>:-fsanitize=${TIRC_SANITIZE}>")
add_dependencies(test_install tirc_cli tirc_rt stand_in_cuda)
