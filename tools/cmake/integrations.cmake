# The integrations are headers, so their targets need nothing until a program links one. That
# program finds gRPC or Asio itself, and gets the version that it already uses.
foreach(name asio boost_asio grpc)
  add_library(timer_thread_${name} INTERFACE)
  add_library(timer_thread::${name} ALIAS timer_thread_${name})
  set_target_properties(timer_thread_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(timer_thread_${name} INTERFACE timer_thread)
endforeach()
target_link_libraries(timer_thread_asio INTERFACE $<TARGET_NAME_IF_EXISTS:asio::asio>)
target_link_libraries(timer_thread_boost_asio INTERFACE $<TARGET_NAME_IF_EXISTS:Boost::headers>)
target_compile_definitions(timer_thread_boost_asio INTERFACE TIMER_THREAD_BOOST_ASIO)
target_link_libraries(timer_thread_grpc INTERFACE absl::strings $<TARGET_NAME_IF_EXISTS:gRPC::grpc>)

# The integration with brpc is a source file, which is compiled as part of each target that links
# this one. Such a target inherits neither C++17 nor Abseil's headers.
add_library(timer_thread_brpc INTERFACE)
add_library(timer_thread::brpc ALIAS timer_thread_brpc)
set_target_properties(timer_thread_brpc PROPERTIES EXPORT_NAME brpc)
target_sources(timer_thread_brpc INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/timer_thread/integrations/brpc.cc>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/timer_thread/integrations/brpc.cc>)
target_include_directories(timer_thread_brpc INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(timer_thread_brpc INTERFACE $<LINK_ONLY:timer_thread>)
# Without this, the linker could leave that file in a static library, and silently use brpc's timer.
target_link_options(timer_thread_brpc INTERFACE
  $<$<PLATFORM_ID:Linux>:LINKER:--undefined=timer_thread_under_brpc>)

# For our own tests, examples and benchmarks.
if(NOT (TIMER_THREAD_BUILD_TESTS OR TIMER_THREAD_BUILD_TOOLS OR TIMER_THREAD_BUILD_BENCH)
    OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

find_package(gRPC 1.73 CONFIG QUIET)
if(NOT gRPC_FOUND)
  message(STATUS "No gRPC 1.73 or later: leaving out its tests, example and benchmark")
endif()

# Defines installed_brpc_static and installed_brpc_shared, if brpc has those libraries.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(installed_brpc QUIET brpc)
endif()
if(installed_brpc_FOUND)
  list(REMOVE_ITEM installed_brpc_STATIC_LDFLAGS -lbrpc)
  set(kinds static shared)
  set(suffixes a so)
  foreach(kind suffix IN ZIP_LISTS kinds suffixes)
    if(EXISTS ${installed_brpc_LIBDIR}/libbrpc.${suffix})
      add_library(installed_brpc_${kind} INTERFACE)
      target_include_directories(installed_brpc_${kind} SYSTEM INTERFACE
        ${installed_brpc_INCLUDE_DIRS})
      target_link_libraries(installed_brpc_${kind} INTERFACE
        ${installed_brpc_LIBDIR}/libbrpc.${suffix} ${installed_brpc_STATIC_LDFLAGS})
    endif()
  endforeach()
else()
  message(STATUS "No brpc for pkg-config: leaving out its tests and its end-to-end benchmark")
endif()

find_path(ASIO_INCLUDE_DIR asio/experimental/awaitable_operators.hpp)
if(ASIO_INCLUDE_DIR)
  add_library(asio_with_coroutines INTERFACE)
  target_link_libraries(asio_with_coroutines INTERFACE timer_thread::asio)
  target_include_directories(asio_with_coroutines SYSTEM INTERFACE ${ASIO_INCLUDE_DIR})
  target_compile_features(asio_with_coroutines INTERFACE cxx_std_20)
  # Asio 1.22 does not know that Clang 14 has coroutines.
  target_compile_definitions(asio_with_coroutines INTERFACE
    ASIO_HAS_CO_AWAIT ASIO_HAS_STD_COROUTINE)
  # Clang 14 cannot assemble an inline coroutine with this one of UBSan's checks.
  target_compile_options(asio_with_coroutines INTERFACE
    $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
else()
  message(STATUS "No Asio 1.20 or later: leaving out its tests, example and benchmark")
endif()
