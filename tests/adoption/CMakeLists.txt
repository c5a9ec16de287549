add_executable(c_api_test c_api_test.c)
target_link_libraries(c_api_test PRIVATE timer_thread::timer_thread)
set_target_properties(c_api_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(c_api_test PRIVATE -pedantic)
add_test(NAME c_api COMMAND c_api_test)
set_tests_properties(c_api PROPERTIES TIMEOUT 60)

timer_thread_add_test(brpc_compat_test brpc_compat_test.cc)
target_link_libraries(brpc_compat_test PRIVATE timer_thread::brpc_compat)
