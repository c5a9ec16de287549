# What `cmake --install` and CPack produce. Every path in it is relative, so it can be moved.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/timer_thread)
set_target_properties(timer_thread_brpc_compat PROPERTIES
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
install(TARGETS timer_thread timer_thread_brpc_compat timer_thread_asio timer_thread_boost_asio
  timer_thread_brpc timer_thread_grpc EXPORT timer_thread)
install(EXPORT timer_thread NAMESPACE timer_thread:: FILE timer_thread-targets.cmake
  DESTINATION ${package_dir})

# Every header, so that the internal ones that public ones include cannot be forgotten.
install(DIRECTORY timer_thread DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} FILES_MATCHING PATTERN *.h)
install(FILES timer_thread/integrations/brpc.cc
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/timer_thread/integrations)

write_basic_package_version_file(timer_thread-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES tools/cmake/timer_thread-config.cmake
  ${PROJECT_BINARY_DIR}/timer_thread-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  ${CMAKE_INSTALL_FULL_INCLUDEDIR})
get_target_property(pc_requires timer_thread LINK_LIBRARIES)
list(FILTER pc_requires INCLUDE REGEX "^absl::")
list(TRANSFORM pc_requires REPLACE "::" "_")
list(JOIN pc_requires ", " pc_requires)
# The C++ runtime, for programs that a C compiler links.
set(pc_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER pc_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
list(TRANSFORM pc_runtime PREPEND -l)
list(JOIN pc_runtime " " pc_runtime)
foreach(name timer_thread timer_thread_brpc timer_thread_brpc_compat)
  configure_file(tools/cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The timer_thread maintainers")
  set(CPACK_DEBIAN_PACKAGE_NAME libtimer-thread-dev)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libabsl-dev, tzdata")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Headers and libraries of timer_thread, with its C API and its integrations.")
  include(CPack)
endif()
