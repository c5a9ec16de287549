add_executable(timer_thread_demo main.cc)
target_link_libraries(timer_thread_demo PRIVATE
  timer_thread::timer_thread absl::flags absl::flags_parse absl::flat_hash_map absl::strings)

add_test(NAME demo COMMAND timer_thread_demo --calls=5000 --drop_percent=20)
add_test(NAME demo_all_dropped COMMAND timer_thread_demo --calls=200 --drop_percent=100)
add_test(NAME demo_over_budget
  COMMAND timer_thread_demo --calls=200 --drop_percent=0 --slow_percent=100 --max_delay=1h)
add_test(NAME demo_closes COMMAND timer_thread_demo --calls=200 --drop_percent=0 --timeout=1h
  --slow_percent=0)
add_test(NAME demo_help COMMAND timer_thread_demo --help)
add_test(NAME demo_bad_flag COMMAND timer_thread_demo --connections=0)
set_tests_properties(demo demo_all_dropped demo_over_budget demo_closes demo_help demo_bad_flag
  PROPERTIES TIMEOUT 60)
set_tests_properties(demo_all_dropped PROPERTIES
  PASS_REGULAR_EXPRESSION "successes +0\ntimeouts +200\n.*OK: " FAIL_REGULAR_EXPRESSION Sanitizer)
set_tests_properties(demo_over_budget PROPERTIES
  PASS_REGULAR_EXPRESSION "abandoned +[1-9].*OK: " FAIL_REGULAR_EXPRESSION Sanitizer)
set_tests_properties(demo_closes PROPERTIES
  PASS_REGULAR_EXPRESSION "closed +20 calls.*OK: " FAIL_REGULAR_EXPRESSION Sanitizer)
set_tests_properties(demo_help PROPERTIES PASS_REGULAR_EXPRESSION "--backup_after .*--timeout ")
set_tests_properties(demo_bad_flag PROPERTIES
  PASS_REGULAR_EXPRESSION "--connections is 0, but must be from 1 to 256")
