tirc_suite(programs tirc tirc_passes m SHARDS 2)
set(passes ${PROJECT_SOURCE_DIR}/tests/passes)
target_sources(test_programs PRIVATE ${passes}/lower/harness.c ${passes}/schedule/session.c ${passes}/schedule/random_steps.c)
