if(NOT TARGET core_test_support)
  return()
endif()

timer_thread_add_test(addons_test calendar_test.cc idle_tracker_test.cc scoped_timer_test.cc)
target_link_libraries(addons_test PRIVATE core_test_support)

timer_thread_add_test(sleep_test sleep_test.cc)
target_compile_features(sleep_test PRIVATE cxx_std_20)
target_link_libraries(sleep_test PRIVATE core_test_support)
