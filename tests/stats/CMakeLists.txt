timer_thread_add_folder_test(stats)

find_program(PROMTOOL promtool)
if(PROMTOOL)
  target_compile_definitions(stats_test PRIVATE PROMTOOL="${PROMTOOL}")
else()
  message(STATUS "promtool not found: its test is left out")
endif()
