add_library(test_support STATIC process.cc support.cc)
target_link_libraries(test_support PUBLIC timer_thread::timer_thread GTest::gmock)
target_compile_options(test_support PRIVATE -O0)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(test_support PUBLIC TIMER_THREAD_EMULATED)
endif()
target_precompile_headers(test_support PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <absl/status/statusor.h> <absl/time/time.h> <future> <random>)
