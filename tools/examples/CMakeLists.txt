include(${CMAKE_CURRENT_LIST_DIR}/addons.cmake OPTIONAL)
