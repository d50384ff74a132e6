# libtirc_rt: the public functions that need no compiler. It sees the compiler's headers, and links none of its code.
add_library(tirc_rt SHARED without_compiler.c ../api/arguments.c ../api/device_work.c ../api/devices.c
                           ../api/entry.c ../api/handle.c
                           ../api/launch.c ../api/saved.c ../api/sizes.c)
target_include_directories(tirc_rt PRIVATE $<TARGET_PROPERTY:tirc_api,INCLUDE_DIRECTORIES>)
target_compile_definitions(tirc_rt PRIVATE TIRC_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirc_rt PRIVATE tirc_runtime)
tirc_public_library(tirc_rt)
