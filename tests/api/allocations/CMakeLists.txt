# The files that take memory from the system are built again, to take it from the test, and a chunk for each request.
tirc_suite(allocations tirc_api stand_in)
set(allocating api/builder.c base/ctx.c base/host.c runtime/gpu/gpu.c sim/device.c)
list(TRANSFORM allocating PREPEND ${PROJECT_SOURCE_DIR}/src/)
set_source_files_properties(${allocating} PROPERTIES COMPILE_DEFINITIONS
                            "calloc=failing_calloc;posix_memalign=failing_memalign;CHUNK_BYTES=0")
target_sources(test_allocations PRIVATE ${allocating} ../../cli/shell.c)
target_link_options(test_allocations PRIVATE -Wl,--disable-new-dtags,-rpath,${PROJECT_BINARY_DIR}/tests/stand_ins/drivers)
add_dependencies(test_allocations stand_in_cuda)
