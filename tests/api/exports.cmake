# The library exports the functions that the headers declare, and nothing else.
execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${LIBRARY} OUTPUT_VARIABLE exported
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${exported}")
file(GLOB headers ${HEADERS})
execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${headers} OUTPUT_VARIABLE header)
string(REGEX MATCHALL "\nTIRC_API [^(]+" declared "${header}")
list(TRANSFORM declared REPLACE ".*[ *]" "")
list(SORT exported)
list(SORT declared)
if(NOT exported STREQUAL declared)
  message(FATAL_ERROR "exported: ${exported}\ndeclared: ${declared}")
endif()
