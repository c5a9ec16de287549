# A user's project. tests/packaging/check_packages builds it in each way that the manual describes.
cmake_minimum_required(VERSION 3.21)
project(consumer C CXX)

if(SUBDIRECTORY)
  find_package(absl REQUIRED)
  set(CMAKE_DISABLE_FIND_PACKAGE_absl ON)  # From here on, only these targets will do.
  add_subdirectory(${SUBDIRECTORY} timer_thread)
elseif(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(timer_thread GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(timer_thread)
else()
  find_package(timer_thread 1.0 REQUIRED)
endif()

add_executable(uses_cxx uses_cxx.cc)
target_link_libraries(uses_cxx PRIVATE timer_thread::timer_thread)

add_executable(uses_c uses_c.c)
target_link_libraries(uses_c PRIVATE timer_thread::timer_thread)

add_executable(uses_bthread uses_bthread.cc)
target_link_libraries(uses_bthread PRIVATE timer_thread::brpc_compat)
set_target_properties(uses_bthread PROPERTIES CXX_STANDARD 14 COMPILE_DEFINITIONS WANTS_CXX14)
