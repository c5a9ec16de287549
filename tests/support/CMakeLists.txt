add_library(test_support STATIC support.cc)
target_link_libraries(test_support PUBLIC timer_thread::timer_thread GTest::gmock)
target_compile_options(test_support PRIVATE -O0)
target_precompile_headers(test_support PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <absl/status/statusor.h> <absl/time/time.h> <future> <random>)
