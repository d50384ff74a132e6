tirc_suite(plan tirc tirc_passes m)
target_sources(test_plan PRIVATE ../lower/harness.c)
