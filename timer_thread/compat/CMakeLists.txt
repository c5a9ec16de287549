add_library(timer_thread_brpc_compat bthread/timer_thread.cc)
add_library(timer_thread::brpc_compat ALIAS timer_thread_brpc_compat)

# Private, so that its users get neither C++17 nor Abseil's headers.
target_link_libraries(timer_thread_brpc_compat PRIVATE timer_thread)
target_compile_features(timer_thread_brpc_compat INTERFACE cxx_std_14)
target_include_directories(timer_thread_brpc_compat PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/timer_thread/compat>)
set_target_properties(timer_thread_brpc_compat PROPERTIES EXPORT_NAME brpc_compat)
