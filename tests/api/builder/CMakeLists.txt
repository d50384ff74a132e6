tirc_suite(builder tirc)
target_sources(test_builder PRIVATE ../client.c)

# The guide's example, as it stands there.
set(guide ${PROJECT_SOURCE_DIR}/docs/c-api.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
file(READ ${guide} text)
string(REGEX MATCH "static tirc_status build_row_sum[^`]+" example "${text}")
file(CONFIGURE OUTPUT guide_example.h CONTENT "@example@" @ONLY)
target_include_directories(test_builder PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(builder_from_cxx from_cxx.cpp)
target_link_libraries(builder_from_cxx PRIVATE tirc)
add_test(NAME builder_from_cxx COMMAND builder_from_cxx)
