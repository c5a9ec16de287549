timer_thread_add_folder_test(store allocation_test.cc)

# Without exceptions a failed allocation ends the process, and Clang's ThreadSanitizer links in an
# operator new that cannot be replaced.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fno-exceptions|-fsanitize=thread")
  timer_thread_add_test(allocation_test allocation_test.cc)
  target_link_libraries(allocation_test PRIVATE test_support)
endif()
