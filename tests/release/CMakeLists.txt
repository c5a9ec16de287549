# Programs written against the last release. They are built as strictly as any user might.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

function(timer_thread_add_pin name)
  add_executable(${name}_test ${name}_test.cc)
  target_link_libraries(${name}_test PRIVATE
    timer_thread::timer_thread timer_thread::brpc_compat absl::hash)
  target_compile_options(${name}_test PRIVATE -O0 -Werror)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES TIMEOUT 60)
endfunction()

timer_thread_add_pin(pin_1_2)

if(TIMER_THREAD_HAS_STOP_TOKEN)
  timer_thread_add_pin(pin_1_2_sleep)
  target_compile_features(pin_1_2_sleep_test PRIVATE cxx_std_20)
else()
  message(STATUS "No std::stop_token: pin_1_2_sleep is left out")
endif()
