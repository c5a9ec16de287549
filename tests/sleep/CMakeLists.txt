timer_thread_add_test(sleep_test sleep_test.cc)
target_compile_features(sleep_test PRIVATE cxx_std_20)
# GCC rejects a coroutine with types of an unnamed namespace in a file that is included.
set_target_properties(sleep_test PROPERTIES UNITY_BUILD OFF)
target_link_libraries(sleep_test PRIVATE test_support)
