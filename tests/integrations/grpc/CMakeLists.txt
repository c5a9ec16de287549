timer_thread_add_folder_test(grpc_parts grpc_test.cc)

if(gRPC_FOUND)
  timer_thread_add_test(grpc_test grpc_test.cc)
  target_link_libraries(grpc_test PRIVATE timer_thread::grpc gRPC::grpc++ test_support)
endif()

add_test(NAME grpc_names_the_version_that_it_needs COMMAND ${CMAKE_CXX_COMPILER} -E -o /dev/null
  -I${CMAKE_CURRENT_SOURCE_DIR}/old_grpc -xc++ ${PROJECT_SOURCE_DIR}/timer_thread/integrations/grpc.h)
set_tests_properties(grpc_names_the_version_that_it_needs PROPERTIES
  PASS_REGULAR_EXPRESSION "needs gRPC 1.73 or later")
