cmake_minimum_required(VERSION 3.21)
project(timer_thread VERSION 1.3.0 LANGUAGES C CXX
  DESCRIPTION "Fast, bounded and monotonic timers for RPC frameworks and servers")

option(TIMER_THREAD_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TIMER_THREAD_BUILD_TOOLS "Build the demo, examples and stress tool" ${PROJECT_IS_TOP_LEVEL})
option(TIMER_THREAD_BUILD_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TIMER_THREAD_INSTALL "Add the install and package rules" ${PROJECT_IS_TOP_LEVEL})
option(TIMER_THREAD_CONDVAR "Sleep on semaphores as on other systems, and not on Linux's futex"
  OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_CXX_STANDARD 17 CACHE STRING "The C++ standard")
  set(CMAKE_CXX_EXTENSIONS OFF)
  add_compile_options(-Wall -Wextra -Wconversion
    $<$<COMPILE_LANG_AND_ID:CXX,Clang,AppleClang>:-Wthread-safety>)
  enable_testing()
endif()

find_package(Threads REQUIRED)
if(NOT TARGET absl::any_invocable)
  find_package(absl QUIET)
endif()
if(NOT TARGET absl::any_invocable)
  message(FATAL_ERROR "timer_thread needs Abseil 20220623 or later. Install libabsl-dev (Debian, "
    "Ubuntu), abseil-cpp-devel (Fedora) or abseil (Homebrew), or add its prefix to "
    "CMAKE_PREFIX_PATH.")
endif()

include(GNUInstallDirs)
add_subdirectory(timer_thread)
include(tools/cmake/integrations.cmake)

if(TIMER_THREAD_BUILD_TOOLS OR TIMER_THREAD_BUILD_TESTS)
  include(tools/cmake/stop_token.cmake)
endif()
if(TIMER_THREAD_INSTALL)
  include(tools/cmake/install.cmake)
endif()
if(TIMER_THREAD_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(TIMER_THREAD_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(TIMER_THREAD_BUILD_BENCH)
  add_subdirectory(bench)
endif()
