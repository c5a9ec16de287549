if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_executable(timer_thread_stress
  faults.cc flags.cc groups.cc hold.cc ledger.cc main.cc trial.cc workload.cc)
target_link_libraries(timer_thread_stress PRIVATE
  timer_thread::timer_thread absl::flags absl::flags_parse absl::str_format absl::strings)

function(timer_thread_add_stress_test name)
  add_test(NAME stress_${name} COMMAND ${ARGN})
  set_tests_properties(stress_${name} PROPERTIES TIMEOUT 120)
endfunction()

timer_thread_add_stress_test(defaults timer_thread_stress --seconds=3)
timer_thread_add_stress_test(short_rounds timer_thread_stress
  --seconds=4 --seed=2 --threads=4 --round_seconds=0.01 --timers=512,64)
timer_thread_add_stress_test(one_bucket timer_thread_stress
  --seconds=1 --seed=3 --buckets=1 --driver=thread --queue=heap --executor=pool --timers=16
  --faults=none --mix=schedule:2,periodic:2,reschedule:4,cancel_and_wait:1)
timer_thread_add_stress_test(spare_threads timer_thread_stress
  --seconds=2 --seed=5 --driver=thread --spare_threads=2,1 --executor=none,inline --timers=512)
foreach(check json bad_flags)
  timer_thread_add_stress_test(${check} ${CMAKE_COMMAND}
    -DSTRESS=$<TARGET_FILE:timer_thread_stress> -P ${CMAKE_CURRENT_SOURCE_DIR}/${check}_test.cmake)
endforeach()
