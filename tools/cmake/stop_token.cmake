# Sets TIMER_THREAD_HAS_STOP_TOKEN, for the example and the test that name std::stop_token.
function(timer_thread_find_stop_token)
  include(CheckCXXSymbolExists)
  set(CMAKE_CXX_STANDARD 20)
  check_cxx_symbol_exists(__cpp_lib_jthread version TIMER_THREAD_HAS_STOP_TOKEN)
endfunction()
timer_thread_find_stop_token()
