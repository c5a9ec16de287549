add_library(timer_thread
  c_api.cc
  calendar.cc
  histogram.cc
  idle_tracker.cc
  manual_scheduler.cc
  recurrence.cc
  scheduler.cc
  stats.cc
  stats_prometheus.cc
  timer_id.cc
  timer_thread.cc
  internal/bucket.cc
  internal/canceller.cc
  internal/core.cc
  internal/depot.cc
  internal/dispatcher.cc
  internal/fork.cc
  internal/platform.cc
  internal/pool.cc
  internal/recorder.cc
  queue/heap_queue.cc
  queue/list_queue.cc
  queue/make_queue.cc
  queue/tree_queue.cc
  queue/wheel.cc)
add_library(timer_thread::timer_thread ALIAS timer_thread)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_sources(timer_thread PRIVATE pollable_scheduler.cc internal/timerfd_alarm.cc)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT TIMER_THREAD_CONDVAR)
  target_sources(timer_thread PRIVATE internal/futex_linux.cc)
else()
  target_sources(timer_thread PRIVATE internal/futex_condvar.cc)
endif()

target_compile_features(timer_thread PUBLIC cxx_std_17)
target_include_directories(timer_thread PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(timer_thread
  PUBLIC absl::any_invocable absl::status absl::statusor absl::time Threads::Threads
  PRIVATE absl::bits absl::hash absl::memory absl::str_format absl::strings)
add_subdirectory(compat)

set_target_properties(timer_thread timer_thread_brpc_compat PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# Lets the compiler inline within the library although it is position-independent.
target_compile_options(timer_thread PRIVATE -fno-semantic-interposition)
