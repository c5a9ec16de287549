foreach(name calendar diagnosis executor fork idle_tracker manual_scheduler queues readme
    scoped_timer sleep)
  timer_thread_add_example(${name} ${name}.cc)
endforeach()
target_compile_features(example_sleep PRIVATE cxx_std_20)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  timer_thread_add_example(event_loop event_loop.cc)
endif()
