tirc_suite(tune tirc -l:libsqlite3.a m)
target_sources(test_tune PRIVATE ../client.c ../../cli/shell.c)
# The tests give the simulator a clock, through the device's private interface.
target_include_directories(test_tune PRIVATE $<TARGET_PROPERTY:tirc_api,INCLUDE_DIRECTORIES>)
add_dependencies(test_tune tirc_cli stand_in_cuda stand_in_hip)
