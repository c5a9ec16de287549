# The program behind `tools/run buckets`. It needs neither Google Benchmark nor Python.
add_library(bucket_advice STATIC flags.cc matrix.cc)
target_link_libraries(bucket_advice PUBLIC timer_thread::timer_thread absl::str_format absl::strings)
target_link_libraries(bucket_advice PRIVATE bench_support)

add_executable(timer_thread_buckets main.cc)
target_link_libraries(timer_thread_buckets PRIVATE bucket_advice bench_support)

if(TIMER_THREAD_BUILD_TESTS)
  find_package(GTest REQUIRED)
  timer_thread_add_test(buckets_test buckets_test.cc)
  target_link_libraries(buckets_test PRIVATE bucket_advice)

  add_test(NAME buckets_tool COMMAND timer_thread_buckets --buckets=1 --threads=2 --rounds=1)
  set_tests_properties(buckets_tool PROPERTIES PASS_REGULAR_EXPRESSION
    "\n +1 +[0-9]+ \\([0-9]+\\)\n +[0-9]+ \\(default\\) +[0-9]+ \\([0-9]+\\)\n\n(Keep|Set) ")
endif()
