tirc_suite(inputs tirc tirc_base m)
target_sources(test_inputs PRIVATE ../../passes/lower/harness.c)
