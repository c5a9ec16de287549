# One source file, since Asio's headers are slow to compile.
if(TARGET asio_with_coroutines)
  timer_thread_add_test(asio_test asio_test.cc)
  target_link_libraries(asio_test PRIVATE asio_with_coroutines test_support)
endif()

# The same tests on Boost's Asio. Only check_grpc builds them, to spare the other builds the time.
find_path(BOOST_ASIO_INCLUDE_DIR boost/asio/experimental/awaitable_operators.hpp)
if(BOOST_ASIO_INCLUDE_DIR)
  add_executable(boost_asio_test EXCLUDE_FROM_ALL asio_test.cc)
  target_include_directories(boost_asio_test SYSTEM PRIVATE ${BOOST_ASIO_INCLUDE_DIR})
  target_compile_features(boost_asio_test PRIVATE cxx_std_20)
  target_compile_options(boost_asio_test PRIVATE -O0)
  target_link_libraries(boost_asio_test PRIVATE
    timer_thread::boost_asio test_support GTest::gtest_main)
endif()
