timer_thread_add_folder_test(grpc_parts grpc_test.cc)

if(gRPC_FOUND)
  timer_thread_add_test(grpc_test grpc_test.cc)
  target_link_libraries(grpc_test PRIVATE timer_thread::grpc gRPC::grpc++ test_support)
endif()
