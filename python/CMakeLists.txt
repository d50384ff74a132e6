find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS core/*.c)
add_library(tirc_python MODULE ${sources})
target_compile_definitions(tirc_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(tirc_python PRIVATE tirc Python::Module)
set_target_properties(tirc_python PROPERTIES PREFIX "" OUTPUT_NAME _core.abi3 INSTALL_RPATH $ORIGIN/lib)

function(install_package component folder)
  set(there DESTINATION ${folder} COMPONENT ${component} EXCLUDE_FROM_ALL)
  install(TARGETS tirc_python LIBRARY ${there})
  install(DIRECTORY tirc/ ${there} PATTERN __pycache__ EXCLUDE)
endfunction()

# The component "python" is what a wheel holds.
install_package(python tirc)
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS tirc tirc_cli RUNTIME DESTINATION tirc/bin ${in_wheel} LIBRARY DESTINATION tirc/lib ${in_wheel} NAMELINK_SKIP)
set_property(TARGET tirc_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib)

if(SKBUILD)
  return()
endif()

# The kit's package links to the kit's own library and command.
install_package(kit python/tirc)
add_dependencies(kit tirc_python)
install(DIRECTORY ../bench/fronts/ ../bench/workloads/ DESTINATION python COMPONENT kit EXCLUDE_FROM_ALL
        FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
file(CREATE_LINK ../../bin ${CMAKE_CURRENT_BINARY_DIR}/bin SYMBOLIC)
file(CREATE_LINK ../../${CMAKE_INSTALL_LIBDIR} ${CMAKE_CURRENT_BINARY_DIR}/lib SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/bin ${CMAKE_CURRENT_BINARY_DIR}/lib DESTINATION python/tirc COMPONENT kit
              EXCLUDE_FROM_ALL)
