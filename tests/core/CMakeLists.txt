# These tests use epoll, /proc and PollableScheduler throughout.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_library(core_test_support OBJECT support.cc)
target_link_libraries(core_test_support PUBLIC timer_thread::timer_thread GTest::gmock)
target_compile_options(core_test_support PRIVATE -O0)

timer_thread_add_test(core_test
  drivers_test.cc
  executor_test.cc
  fork_test.cc
  lifetime_test.cc
  limits_test.cc
  pollable_test.cc
  queue_test.cc
  races_test.cc
  scheduler_test.cc
  stats_test.cc
  types_test.cc)
target_link_libraries(core_test PRIVATE core_test_support absl::hash)

find_path(LIBEVENT_INCLUDE_DIR event2/event.h)
find_library(LIBEVENT_CORE_LIBRARY event_core)
if(LIBEVENT_INCLUDE_DIR AND LIBEVENT_CORE_LIBRARY)
  target_sources(core_test PRIVATE libevent_test.cc)
  target_include_directories(core_test SYSTEM PRIVATE ${LIBEVENT_INCLUDE_DIR})
  target_link_libraries(core_test PRIVATE ${LIBEVENT_CORE_LIBRARY})
else()
  message(STATUS "libevent not found: its test is left out")
endif()

find_program(PROMTOOL promtool)
if(PROMTOOL)
  set_property(SOURCE stats_test.cc PROPERTY COMPILE_DEFINITIONS PROMTOOL="${PROMTOOL}")
else()
  message(STATUS "promtool not found: its test is left out")
endif()

# Without exceptions a failed allocation ends the process, and Clang's ThreadSanitizer links in an
# operator new that cannot be replaced.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fno-exceptions|-fsanitize=thread")
  timer_thread_add_test(allocation_test allocation_test.cc)
  target_link_libraries(allocation_test PRIVATE core_test_support)
endif()
