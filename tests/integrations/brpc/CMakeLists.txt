timer_thread_add_folder_test(brpc_parts brpc_test.cc)

add_test(NAME brpc_names_the_gflags_that_it_needs COMMAND ${CMAKE_CXX_COMPILER} -E -o /dev/null
  -I${CMAKE_CURRENT_SOURCE_DIR}/old_gflags ${PROJECT_SOURCE_DIR}/timer_thread/integrations/brpc.cc)
set_tests_properties(brpc_names_the_gflags_that_it_needs PROPERTIES
  PASS_REGULAR_EXPRESSION "needs gflags 2.2 or later")

# An installed brpc is not instrumented, so ThreadSanitizer reports races inside it.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  return()
endif()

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

if(NOT TARGET installed_brpc_static OR NOT TARGET installed_brpc_shared)
  return()
endif()

# One server, built in several ways.
function(add_brpc_server name)
  add_executable(brpc_server_${name} consumer/server.cc)
  target_link_libraries(brpc_server_${name} PRIVATE ${ARGN})
  target_compile_options(brpc_server_${name} PRIVATE -O0)
endfunction()

add_brpc_server(stock installed_brpc_static)
add_brpc_server(unity installed_brpc_static timer_thread::brpc)
set_target_properties(brpc_server_unity PROPERTIES UNITY_BUILD ON)
add_brpc_server(precompiled installed_brpc_shared timer_thread::brpc)
target_precompile_headers(brpc_server_precompiled PRIVATE <bthread/bthread.h>)
add_brpc_server(hidden installed_brpc_shared timer_thread::brpc)
target_link_options(brpc_server_hidden PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hide_all.map)

add_test(NAME brpc_flags COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare_flags.py
  $<TARGET_FILE:brpc_server_stock> $<TARGET_FILE:brpc_server_unity>
  $<TARGET_FILE:brpc_server_precompiled>)

# The comment on TimerThread's constructors in brpc.cc has the reason.
add_test(NAME brpc_mutex_is_not_redefined
  COMMAND ${CMAKE_NM} --defined-only $<TARGET_FILE:brpc_server_precompiled>)
set_tests_properties(brpc_mutex_is_not_redefined PROPERTIES FAIL_REGULAR_EXPRESSION FastPthreadMutex)

add_test(NAME brpc_logs_once_if_not_in_effect
  COMMAND sh -c "$<TARGET_FILE:brpc_server_hidden> 2>&1 | grep -c 'is not in effect'")
add_test(NAME brpc_logs_nothing_if_in_effect COMMAND brpc_server_precompiled)
set_tests_properties(brpc_logs_once_if_not_in_effect PROPERTIES PASS_REGULAR_EXPRESSION "^1\n")
set_tests_properties(brpc_logs_nothing_if_in_effect PROPERTIES FAIL_REGULAR_EXPRESSION "in effect")
