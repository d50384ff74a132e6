# An outside project's CMakeLists.txt, under a name that tirc's own build does not pick up.
cmake_minimum_required(VERSION 3.25)
project(outside C)
find_package(tirc 0.1 REQUIRED)
add_executable(plain_matmul plain_matmul.c)
target_link_libraries(plain_matmul PRIVATE tirc::tirc)
add_executable(ahead_of_time ahead_of_time.c)
target_link_libraries(ahead_of_time PRIVATE tirc::rt)
