file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  *.cc internal/*/*.cc integrations/*/*.cc)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  list(FILTER sources EXCLUDE REGEX "pollable_scheduler|timerfd_waker")
endif()
add_library(timer_thread ${sources})
# An object of its own, so that a test can put its own in its place.
set_source_files_properties(internal/base/system_pages.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_library(timer_thread::timer_thread ALIAS timer_thread)

target_compile_features(timer_thread PUBLIC cxx_std_17)
target_include_directories(timer_thread PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(timer_thread
  PUBLIC absl::any_invocable absl::status absl::statusor absl::time Threads::Threads
  PRIVATE absl::bits absl::hash absl::memory absl::str_format absl::strings absl::symbolize ${CMAKE_DL_LIBS})
add_subdirectory(compat)

set_target_properties(timer_thread timer_thread_brpc_compat PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# Lets the compiler inline within the library although it is position-independent.
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  target_compile_options(timer_thread PRIVATE -fno-semantic-interposition)
endif()
