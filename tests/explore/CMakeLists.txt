# The explorer: the library's own source, compiled again with shadow/ first on the include path.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

get_target_property(sources timer_thread SOURCES)
list(FILTER sources INCLUDE REGEX
  "^(internal/|histogram|idle_tracker|pollable_scheduler|scheduler|timer_)")
list(FILTER sources EXCLUDE REGEX "^internal/base/(futex|platform|system_pages)\\.cc$")
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/timer_thread/)

add_library(timer_thread_modelled OBJECT EXCLUDE_FROM_ALL ${sources})
set_target_properties(timer_thread_modelled PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
target_compile_features(timer_thread_modelled PUBLIC cxx_std_17)
target_include_directories(timer_thread_modelled PUBLIC shadow ${PROJECT_SOURCE_DIR})
# Assertions are on. A fortified _longjmp refuses to change stacks.
target_compile_options(timer_thread_modelled PUBLIC -O2 -fexceptions -UNDEBUG -U_FORTIFY_SOURCE)
target_link_libraries(timer_thread_modelled PUBLIC
  absl::any_invocable absl::statusor absl::strings absl::symbolize absl::time Threads::Threads
  ${CMAKE_DL_LIBS})

add_executable(timer_thread_explore
  canaries.cc group_scenarios.cc heap.cc idle_scenarios.cc main.cc memory.cc
  mixed_scenarios.cc pages.cc rig.cc scheduler_scenarios.cc search.cc spare_scenarios.cc timerfd.cc
  world.cc)
target_link_libraries(timer_thread_explore PRIVATE timer_thread_modelled absl::flags_parse)

# A sanitizer cannot follow the fibers, and the model has its own checks for races and the heap.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set_target_properties(timer_thread_explore PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

function(timer_thread_add_exploration name)
  add_test(NAME explore_${name} COMMAND timer_thread_explore ${ARGN})
  set_tests_properties(explore_${name} PROPERTIES TIMEOUT 300)
endfunction()

timer_thread_add_exploration(exhaustive)
# The longest test of all, so it starts first.
set_tests_properties(explore_exhaustive PROPERTIES COST 1000 TIMEOUT 900)
timer_thread_add_exploration(random --random=5000)
timer_thread_add_exploration(frozen --freeze --at_most=1)
timer_thread_add_exploration(frozen_random --freeze --random=10000)
timer_thread_add_exploration(frozen_timerfd --freeze --scenario=two_schedules_vs_poll)
timer_thread_add_exploration(frozen_timerfd_deeper --freeze --scenario=two_moves_vs_poll --deeper=1)
timer_thread_add_exploration(frozen_spare --freeze --scenario=spare_vs_frozen_thread --deeper=1)
timer_thread_add_exploration(pruning --at_most=1 --check_pruning)

# A canary's name, up to any hyphen, is the message that it must fail with.
foreach(fault deadlock livelock use_after_free memory_leak data_race held_up released_pages
    store_buffering-release store_buffering-acquire late_store message_passing-store
    message_passing-load independent_reads read_coherence)
  timer_thread_add_exploration(detects_${fault} --scenario=canary_${fault}
    --freeze=$<STREQUAL:${fault},held_up>)
  string(REGEX REPLACE "-.*" "" message ${fault})
  string(REPLACE "_" " " message ${message})
  set_tests_properties(explore_detects_${fault} PROPERTIES
    PASS_REGULAR_EXPRESSION "FAILED: ${message}.*Replay: ")
endforeach()
