timer_thread_add_folder_test(brpc_parts brpc_test.cc)

foreach(kind static shared)
  if(TARGET installed_brpc_${kind})
    add_executable(brpc_${kind}_test brpc_test.cc)
    # brpc comes first, since the order must not matter.
    target_link_libraries(brpc_${kind}_test PRIVATE
      installed_brpc_${kind} timer_thread::brpc test_support GTest::gtest_main)
    target_compile_options(brpc_${kind}_test PRIVATE -O0 -fvisibility=hidden)
    gtest_discover_tests(brpc_${kind}_test TEST_SUFFIX /${kind} DISCOVERY_MODE PRE_TEST
      DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
  endif()
endforeach()
