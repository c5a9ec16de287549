timer_thread_add_folder_test(engine frozen_test.cc frozen_beside_spares_test.cc libevent_test.cc)

# A program of its own, because hold.cc replaces operator new.
timer_thread_add_test(frozen_test frozen_test.cc frozen_beside_spares_test.cc
  ${PROJECT_SOURCE_DIR}/tools/stress/hold.cc)
target_link_libraries(frozen_test PRIVATE test_support)

find_path(LIBEVENT_INCLUDE_DIR event2/event.h)
find_library(LIBEVENT_CORE_LIBRARY event_core)
if(LIBEVENT_INCLUDE_DIR AND LIBEVENT_CORE_LIBRARY)
  target_sources(engine_test PRIVATE libevent_test.cc)
  target_include_directories(engine_test SYSTEM PRIVATE ${LIBEVENT_INCLUDE_DIR})
  target_link_libraries(engine_test PRIVATE ${LIBEVENT_CORE_LIBRARY})
else()
  message(STATUS "libevent not found: its test is left out")
endif()

add_library(guest_plugin MODULE guest_plugin.cc)
target_link_libraries(guest_plugin PRIVATE timer_thread::timer_thread)
include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:--exclude-libs,ALL LINKER_EXCLUDES_LIBS)  # zig's linker cannot.
if(LINKER_EXCLUDES_LIBS)
  target_link_options(guest_plugin PRIVATE LINKER:--exclude-libs,ALL)
endif()
set_target_properties(guest_plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)
add_dependencies(engine_test guest_plugin)
target_compile_definitions(engine_test PRIVATE PLUGIN="$<TARGET_FILE:guest_plugin>")
target_link_libraries(engine_test PRIVATE ${CMAKE_DL_LIBS})
