# A user's project on brpc. tests/integrations/brpc/check_installed builds it.
cmake_minimum_required(VERSION 3.21)
project(brpc_consumer CXX)

find_package(PkgConfig REQUIRED)
pkg_check_modules(brpc REQUIRED brpc)
find_package(timer_thread 1.2 REQUIRED)

add_library(brpc INTERFACE)
target_include_directories(brpc SYSTEM INTERFACE ${brpc_INCLUDE_DIRS})
list(REMOVE_ITEM brpc_STATIC_LDFLAGS -lbrpc)
target_link_libraries(brpc INTERFACE ${brpc_LIBDIR}/${LIBRARY} ${brpc_STATIC_LDFLAGS})

add_library(server_code OBJECT server.cc)
target_link_libraries(server_code PUBLIC brpc)

add_executable(server)
target_link_libraries(server PRIVATE server_code timer_thread::brpc)

# The same through a static library, from which the program itself uses nothing.
add_library(common STATIC)
target_link_libraries(common PRIVATE brpc timer_thread::brpc)
add_executable(server_through_library $<TARGET_OBJECTS:server_code>)
target_link_libraries(server_through_library PRIVATE common)
