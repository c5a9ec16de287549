if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_executable(echo_server echo_server.cc)
target_link_libraries(echo_server PRIVATE timer_thread::timer_thread absl::flags absl::flags_parse)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(TIMER_THREAD_BUILD_TESTS AND Python3_FOUND)
  add_test(NAME echo_server COMMAND Python3::Interpreter
    ${CMAKE_CURRENT_SOURCE_DIR}/echo_server_test.py $<TARGET_FILE:echo_server>)
  set_tests_properties(echo_server PROPERTIES TIMEOUT 120)
endif()
