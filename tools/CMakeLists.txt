# A short program that the docs quote. CTest runs it, and it must exit with 0.
function(timer_thread_add_example name)
  add_executable(example_${name} ${ARGN})
  target_link_libraries(example_${name} PRIVATE timer_thread::timer_thread)
  add_test(NAME example_${name} COMMAND example_${name})
  set_tests_properties(example_${name} PROPERTIES TIMEOUT 60)
endfunction()

add_subdirectory(demo)
add_subdirectory(echo_server)
add_subdirectory(examples)
add_subdirectory(stress)
