tirc_suite(embedding tirc stand_in -l:libsqlite3.a m)
target_sources(test_embedding PRIVATE ../client.c ../../cli/shell.c)
target_link_options(test_embedding PRIVATE -Wl,--disable-new-dtags,-rpath,${PROJECT_BINARY_DIR}/tests/stand_ins/drivers)
add_dependencies(test_embedding tirc_cli stand_in_cuda stand_in_hip)
