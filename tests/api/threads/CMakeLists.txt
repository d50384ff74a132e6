# `make sanitize-threads` runs this suite under ThreadSanitizer.
find_package(Threads REQUIRED)
tirc_suite(threads tirc stand_in_parallel_cuda Threads::Threads)
target_sources(test_threads PRIVATE ../client.c ../../cli/shell.c)
target_link_options(test_threads PRIVATE -Wl,--disable-new-dtags)
