# Asio's headers are slow to compile, so each program is one unit. The wrapped functions are those
# that Asio and hold.cc's operator new allocate with, and the resolver's.
set(sources driver_test.cc sleep_test.cc stall_test.cc timeout_test.cc
  ${PROJECT_SOURCE_DIR}/tools/stress/hold.cc)
function(timer_thread_set_up_asio_test name asio)
  add_library(${name}_plugin SHARED EXCLUDE_FROM_ALL plugin.cc)
  set_target_properties(${name}_plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_options(${name}_plugin PRIVATE -O0)
  target_link_libraries(${name}_plugin PRIVATE ${asio})
  target_link_options(${name}_plugin PRIVATE LINKER:--exclude-libs,libtimer_thread.a)

  target_link_libraries(${name} PRIVATE ${asio} test_support ${name}_plugin)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_options(${name} PRIVATE
    LINKER:--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=getaddrinfo)
  # GCC takes a coroutine in an included source for one in a header.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

if(TARGET asio_with_coroutines)
  timer_thread_add_test(asio_test ${sources})
  timer_thread_set_up_asio_test(asio_test asio_with_coroutines)

  # Later versions give strand.wrap an executor, and timeout_test.cc tests that.
  file(STRINGS ${ASIO_INCLUDE_DIR}/asio/detail/wrapped_handler.hpp wrap_executor REGEX get_executor)
  if(NOT wrap_executor)
    set(includes $<TARGET_PROPERTY:asio_test,INCLUDE_DIRECTORIES>)
    add_test(NAME asio_strand_wrap_is_refused COMMAND_EXPAND_LISTS
      COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -fsyntax-only
        "-I$<JOIN:$<FILTER:${includes},EXCLUDE,^/usr/include$>,;-I>"
        ${CMAKE_CURRENT_SOURCE_DIR}/strand_wrap.cc)
    set_tests_properties(asio_strand_wrap_is_refused PROPERTIES
      PASS_REGULAR_EXPRESSION "strand.wrap hides the strand")
  endif()
endif()

# The same tests on Boost's Asio. Only check_current builds them, to spare the other builds the time.
find_path(BOOST_ASIO_INCLUDE_DIR boost/asio/experimental/awaitable_operators.hpp)
if(BOOST_ASIO_INCLUDE_DIR)
  add_library(boost_asio_with_coroutines INTERFACE)
  target_include_directories(boost_asio_with_coroutines SYSTEM INTERFACE ${BOOST_ASIO_INCLUDE_DIR})
  target_compile_features(boost_asio_with_coroutines INTERFACE cxx_std_20)
  target_link_libraries(boost_asio_with_coroutines INTERFACE timer_thread::boost_asio)

  add_executable(boost_asio_test EXCLUDE_FROM_ALL ${sources})
  target_compile_options(boost_asio_test PRIVATE -O0 -Wno-deprecated-declarations)  # strand.wrap
  target_link_libraries(boost_asio_test PRIVATE GTest::gtest_main)
  timer_thread_set_up_asio_test(boost_asio_test boost_asio_with_coroutines)
endif()
