timer_thread_add_folder_test(base)

add_test(NAME check_layers_can_fail COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_layers_test)
