timer_thread_add_room_test(addons sleep_test.cc)

timer_thread_add_test(sleep_test sleep_test.cc)
target_compile_features(sleep_test PRIVATE cxx_std_20)
target_link_libraries(sleep_test PRIVATE test_support)
