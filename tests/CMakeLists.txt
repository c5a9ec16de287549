find_package(GTest REQUIRED)
include(GoogleTest)

# One GoogleTest program, whose cases CTest runs one by one. Its sources share a precompiled header.
function(timer_thread_add_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE timer_thread::timer_thread GTest::gmock GTest::gtest_main)
  # Optimising the tests themselves would double the build time.
  target_compile_options(${name} PRIVATE -O0)
  list(LENGTH ARGN source_count)
  if(source_count GREATER 2)
    target_precompile_headers(${name} PRIVATE
      <gmock/gmock.h> <gtest/gtest.h> <absl/status/statusor.h> <absl/time/time.h> <future> <random>)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(core)
add_subdirectory(addons)
add_subdirectory(adoption)
add_subdirectory(release)
add_subdirectory(explore)
