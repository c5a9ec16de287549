// Not public. The callable of the C API, which goes by the name of its function.

#ifndef TIMER_THREAD_INTERNAL_BASE_C_CALL_H_
#define TIMER_THREAD_INTERNAL_BASE_C_CALL_H_

namespace timer_thread::internal {

struct CCall {
  void operator()() const { function(argument); }

  void (*function)(void*);
  void* argument;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_C_CALL_H_
