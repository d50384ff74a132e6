include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(kit_programs tirc_cli bench-gemm bench-workload bench-compile bench-launch kit-probe kit-forms)
set_target_properties(${kit_programs} PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})

install(TARGETS tirc_cli)
install(TARGETS tirc tirc_rt EXPORT tirc INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tirc TYPE INCLUDE)
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(library tirc tirc_rt)
  configure_file(cmake/tirc.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tirc)
set_target_properties(tirc_rt PROPERTIES EXPORT_NAME rt)
install(EXPORT tirc NAMESPACE tirc:: FILE tirc-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tirc-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tirc-config-version.cmake DESTINATION ${package_folder})

# The GPU kit is a component of its own.
set(in_kit COMPONENT kit EXCLUDE_FROM_ALL)
add_custom_command(OUTPUT probes.made DEPENDS make-probes VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E rm -rf probes
                   COMMAND make-probes write probes
                   COMMAND ${CMAKE_COMMAND} -E touch probes.made)
add_custom_target(kit-programs DEPENDS ${kit_programs})
set(workloads ${PROJECT_SOURCE_DIR}/bench/workloads)
add_custom_command(OUTPUT workloads.made DEPENDS ${workloads}/table.py ${workloads}/operators.py VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E rm -rf workloads
                   COMMAND python3 -B ${workloads}/table.py --write workloads/main
                   COMMAND python3 -B ${workloads}/table.py --write workloads/held-out --shapes held-out
                   COMMAND python3 -B ${workloads}/table.py --write workloads/tiny --shapes tiny
                   COMMAND ${CMAKE_COMMAND} -E touch workloads.made)
add_custom_target(kit DEPENDS ${kit_programs} probes.made workloads.made)
install(DIRECTORY ${PROJECT_BINARY_DIR}/probes ${PROJECT_BINARY_DIR}/workloads DESTINATION . ${in_kit})
install(TARGETS tirc ${kit_programs} RUNTIME ${in_kit} LIBRARY ${in_kit})
install(PROGRAMS bench/kit/run bench/kit/ladder DESTINATION . ${in_kit})
install(FILES bench/kit/workload-steps DESTINATION . ${in_kit})
install(DIRECTORY examples tests/kernels DESTINATION . ${in_kit} FILES_MATCHING PATTERN *.py)
