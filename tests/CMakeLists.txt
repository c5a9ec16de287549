find_package(GTest REQUIRED)
include(GoogleTest)

# One GoogleTest program, whose cases CTest runs one by one.
function(timer_thread_add_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE timer_thread::timer_thread GTest::gmock GTest::gtest_main)
  # Optimising the tests themselves would double the build time.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

# The program ROOM_test: each *_test.cc in the present folder, but for those that are named.
function(timer_thread_add_room_test room)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cc)
  list(REMOVE_ITEM sources "" ${ARGN})
  timer_thread_add_test(${room}_test ${sources})
  target_link_libraries(${room}_test PRIVATE test_support absl::hash)
  target_precompile_headers(${room}_test REUSE_FROM test_support)
endfunction()

# These use epoll, /proc and PollableScheduler throughout.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_subdirectory(support)
  add_subdirectory(base)
  add_subdirectory(queue)
  add_subdirectory(store)
  add_subdirectory(engine)
  add_subdirectory(addons)
  add_subdirectory(asio)
  add_subdirectory(integrations)
endif()
add_subdirectory(adoption)
add_subdirectory(release)
add_subdirectory(explore)
