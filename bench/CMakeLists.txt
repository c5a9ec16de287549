if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(STATUS "The benchmarks need Linux: not building them")
  return()
endif()

add_library(bench_support STATIC
  cases.cc cpus.cc process.cc rounds.cc workloads/spinners.cc workloads/work.cc)
target_compile_features(bench_support PUBLIC cxx_std_17)
target_include_directories(bench_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_support PUBLIC Threads::Threads)

# Programs of their own. Each folder says what it needs.
file(GLOB programs CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(program ${programs})
  cmake_path(GET program PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  message(STATUS "No Google Benchmark: leaving out the benchmarks beside other timers")
  return()
endif()

add_executable(timer_thread_bench harness.cc)
target_link_libraries(timer_thread_bench PRIVATE bench_support benchmark::benchmark absl::strings)
add_test(NAME bench_smoke COMMAND timer_thread_bench --smoke)

# The arguments after the source file are libraries.
macro(add_contender name source)
  add_executable(worker_${name} ${source})
  target_link_libraries(worker_${name} PRIVATE bench_support ${ARGN})
  add_dependencies(timer_thread_bench worker_${name})
  list(APPEND contenders ${name})
endmacro()

add_contender(ours contenders/ours.cc timer_thread::timer_thread)
find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME bench_report COMMAND Python3::Interpreter -B
    ${CMAKE_CURRENT_SOURCE_DIR}/report/report_test.py $<TARGET_FILE:worker_ours>)
endif()
add_contender(compat contenders/bthread.cc timer_thread::brpc_compat)
add_contender(parts contenders/parts.cc timer_thread::timer_thread)
add_contender(floor contenders/floor.cc)
add_contender(std_heap contenders/std_heap.cc)
add_contender(intrusive_heap contenders/intrusive_heap.cc)
add_contender(intrusive_wheel contenders/intrusive_wheel.cc)

# The library's own source, compiled again with model/shadow first on the include path.
get_target_property(modelled timer_thread SOURCES)
list(FILTER modelled INCLUDE REGEX
  "^(internal/(base|engine|queue|stats|store)/|histogram|scheduler|timer_id|timer_thread)")
list(FILTER modelled EXCLUDE REGEX "/timerfd|base/(futex|platform)")
list(TRANSFORM modelled PREPEND ${PROJECT_SOURCE_DIR}/timer_thread/)
add_library(timer_thread_on_many_cores OBJECT ${modelled})
set_target_properties(timer_thread_on_many_cores PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(timer_thread_on_many_cores PUBLIC model/shadow ${PROJECT_SOURCE_DIR})
# A fortified _longjmp refuses to change stacks.
target_compile_options(timer_thread_on_many_cores PUBLIC -O1 -U_FORTIFY_SOURCE)
target_link_libraries(timer_thread_on_many_cores PUBLIC
  absl::any_invocable absl::statusor absl::strings absl::symbolize absl::time ${CMAKE_DL_LIBS})
add_contender(model "model/machine.cc;model/worker.cc" timer_thread_on_many_cores)

# Rivals take part if they are installed. Nothing here downloads or builds one.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(libevent QUIET IMPORTED_TARGET libevent_core libevent_pthreads)
endif()
# Not find_package(folly), which is a fatal error when any part of Boost is missing.
find_path(FOLLY_INCLUDE_DIR folly/io/async/HHWheelTimer.h HINTS ${FOLLY_PREFIX}/include)
find_library(FOLLY_LIBRARY folly HINTS ${FOLLY_PREFIX}/lib)

set(BENCH_VERSIONS "" CACHE STRING
  "NAME=VERSION;... for the report, where an installed rival does not tell its release or commit")
set(versions "compiler=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}, ${CMAKE_BUILD_TYPE}")

if(TARGET installed_brpc_static)  # A shared library's calls and thread-locals cost more.
  list(APPEND versions brpc=${installed_brpc_VERSION})
  add_contender(brpc contenders/bthread.cc installed_brpc_static)
  target_compile_definitions(worker_brpc PRIVATE BENCH_REAL_BRPC)
endif()
if(gRPC_FOUND)
  list(APPEND versions grpc_calls=${gRPC_VERSION})
  add_contender(grpc_calls contenders/grpc_calls.cc timer_thread::grpc gRPC::grpc++)
endif()
if(libevent_FOUND)
  list(APPEND versions libevent=${libevent_libevent_core_VERSION})
  add_contender(libevent contenders/libevent.cc PkgConfig::libevent)
endif()
if(FOLLY_INCLUDE_DIR AND FOLLY_LIBRARY)
  cmake_path(GET FOLLY_LIBRARY PARENT_PATH folly_library_dir)
  add_contender(folly_wheel contenders/folly_wheel.cc ${FOLLY_LIBRARY} glog fmt)
  target_link_directories(worker_folly_wheel PRIVATE ${folly_library_dir})
  target_include_directories(worker_folly_wheel SYSTEM PRIVATE ${FOLLY_INCLUDE_DIR})
  target_compile_definitions(worker_folly_wheel PRIVATE GLOG_USE_GLOG_EXPORT)
  target_compile_features(worker_folly_wheel PRIVATE cxx_std_20)
endif()

list(JOIN contenders " " contenders)
message(STATUS "Benchmark contenders: ${contenders}")
list(APPEND versions ${BENCH_VERSIONS})
list(JOIN versions "|" versions)
target_compile_definitions(timer_thread_bench PRIVATE
  BENCH_CONTENDERS="${contenders}" BENCH_VERSIONS="${versions}")
