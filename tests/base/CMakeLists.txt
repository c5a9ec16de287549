timer_thread_add_folder_test(base)

add_test(NAME cmake_names_the_abseil_package COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR}
  -B ${CMAKE_CURRENT_BINARY_DIR}/without_abseil -DCMAKE_DISABLE_FIND_PACKAGE_absl=ON)
set_tests_properties(cmake_names_the_abseil_package PROPERTIES PASS_REGULAR_EXPRESSION libabsl-dev)

add_test(NAME check_layers_can_fail COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_layers_test)
