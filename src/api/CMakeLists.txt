tirc_room(api tirc_ir tirc_passes tirc_llvmgen tirc_runtime tirc_sim -l:libjansson.a -l:libsqlite3.a)
target_include_directories(tirc_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(tirc_api PRIVATE TIRC_VERSION="${PROJECT_VERSION}")
# The cache's keys hold the build ID.
target_link_options(tirc_api INTERFACE -Wl,--build-id)

function(tirc_public_library name)
  set(exports ${PROJECT_SOURCE_DIR}/src/api/exports.map)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${name} PRIVATE -Wl,--version-script=${exports})
  if(NOT TIRC_SANITIZE)
    target_link_options(${name} PRIVATE -Wl,-z,defs)
  endif()
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${exports})
endfunction()

add_library(tirc SHARED $<TARGET_OBJECTS:tirc_api>)
target_link_libraries(tirc PRIVATE tirc_api)
tirc_public_library(tirc)
