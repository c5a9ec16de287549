if(COMMAND timer_thread_add_example)
  timer_thread_add_example(queues ${PROJECT_SOURCE_DIR}/tools/examples/queues.cc)
endif()

# These tests use epoll, /proc and PollableScheduler throughout.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

timer_thread_add_test(core_test
  scheduler_test.cc
  support.cc
  types_test.cc)
target_link_libraries(core_test PRIVATE absl::hash)
