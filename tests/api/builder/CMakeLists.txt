tirc_suite(builder tirc)
target_sources(test_builder PRIVATE ../client.c)

add_executable(builder_from_cxx from_cxx.cpp)
target_link_libraries(builder_from_cxx PRIVATE tirc)
add_test(NAME builder_from_cxx COMMAND builder_from_cxx)
