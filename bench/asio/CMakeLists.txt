# Its rival, cancel_after, needs Boost 1.86. bench/asio/run builds it with conda-forge's.
find_path(BOOST_CANCEL_AFTER_INCLUDE_DIR boost/asio/cancel_after.hpp)
if(NOT BOOST_CANCEL_AFTER_INCLUDE_DIR OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(STATUS "No Boost 1.86 or later on Linux: leaving out the benchmark of Asio")
  return()
endif()

add_executable(asio_bench cost.cc firing.cc main.cc)
target_include_directories(asio_bench SYSTEM PRIVATE ${BOOST_CANCEL_AFTER_INCLUDE_DIR})
target_link_libraries(asio_bench PRIVATE timer_thread::boost_asio)
target_compile_definitions(asio_bench PRIVATE OUR_VERSION="${PROJECT_VERSION}")
