# Asio's headers are slow to compile, so each program is one unit. The wrapped functions are those
# that Asio and hold.cc's operator new allocate with.
set(sources driver_test.cc sleep_test.cc timeout_test.cc ${PROJECT_SOURCE_DIR}/tools/stress/hold.cc)
function(timer_thread_set_up_asio_test name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_options(${name} PRIVATE LINKER:--wrap=aligned_alloc,--wrap=posix_memalign)
  # GCC takes a coroutine in an included source for one in a header.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

if(TARGET asio_with_coroutines)
  timer_thread_add_test(asio_test ${sources})
  target_link_libraries(asio_test PRIVATE asio_with_coroutines test_support)
  timer_thread_set_up_asio_test(asio_test)
endif()

# The same tests on Boost's Asio. Only check_current builds them, to spare the other builds the time.
find_path(BOOST_ASIO_INCLUDE_DIR boost/asio/experimental/awaitable_operators.hpp)
if(BOOST_ASIO_INCLUDE_DIR)
  add_executable(boost_asio_test EXCLUDE_FROM_ALL ${sources})
  target_include_directories(boost_asio_test SYSTEM PRIVATE ${BOOST_ASIO_INCLUDE_DIR})
  target_compile_features(boost_asio_test PRIVATE cxx_std_20)
  target_compile_options(boost_asio_test PRIVATE -O0)
  target_link_libraries(boost_asio_test PRIVATE
    timer_thread::boost_asio test_support GTest::gtest_main)
  timer_thread_set_up_asio_test(boost_asio_test)
endif()
