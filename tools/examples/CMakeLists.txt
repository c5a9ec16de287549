foreach(name diagnosis executor fork manual_scheduler readme)
  timer_thread_add_example(${name} ${name}.cc)
endforeach()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  timer_thread_add_example(event_loop event_loop.cc)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/addons.cmake OPTIONAL)
