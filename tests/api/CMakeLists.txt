find_package(Threads REQUIRED)
tirc_suite(api tirc Threads::Threads -l:libjansson.a)
add_test(NAME api_exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:tirc>
                                  -DHEADERS=${PROJECT_SOURCE_DIR}/include/tirc/*.h
                                  -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
