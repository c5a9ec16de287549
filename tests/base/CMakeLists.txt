timer_thread_add_room_test(base)

add_test(NAME check_rooms_can_fail COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_rooms_test)
