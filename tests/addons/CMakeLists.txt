timer_thread_add_test(addons_test calendar_test.cc idle_tracker_test.cc scoped_timer_test.cc)

timer_thread_add_test(sleep_test sleep_test.cc)
target_compile_features(sleep_test PRIVATE cxx_std_20)
