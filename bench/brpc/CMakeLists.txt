# Real brpc calls: one program, linked with and without us. It needs an installed brpc and protoc.
find_program(PROTOC protoc)
if(TARGET installed_brpc_static)
  set(brpc installed_brpc_static)
else()
  set(brpc installed_brpc_shared)
endif()
if(NOT TARGET ${brpc})
  return()
elseif(NOT PROTOC)
  message(STATUS "No protoc: leaving out the end-to-end benchmark of brpc")
  return()
endif()

# Generated now, because the lint configures this target and does not build it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS echo.proto)
set(echo ${CMAKE_CURRENT_BINARY_DIR}/echo.pb.cc)
if(${CMAKE_CURRENT_SOURCE_DIR}/echo.proto IS_NEWER_THAN ${echo})
  execute_process(COMMAND ${PROTOC} --cpp_out=${CMAKE_CURRENT_BINARY_DIR} echo.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
endif()
set_source_files_properties(${echo} PROPERTIES COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)
add_library(brpc_calls OBJECT calls.cc wall_clock.cc ${echo})
target_include_directories(brpc_calls SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(brpc_calls PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(brpc_calls PUBLIC ${brpc} Threads::Threads ${CMAKE_DL_LIBS})

add_executable(brpc_calls_stock)
target_link_libraries(brpc_calls_stock PRIVATE brpc_calls)
add_executable(brpc_calls_ours)
target_link_libraries(brpc_calls_ours PRIVATE brpc_calls timer_thread::brpc)

add_test(NAME bench_brpc_smoke
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rounds.py --smoke ${CMAKE_CURRENT_BINARY_DIR})
