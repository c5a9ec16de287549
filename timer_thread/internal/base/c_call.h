// Not public. The callable of the C API. Stats shows the name of its function.

#ifndef TIMER_THREAD_INTERNAL_BASE_C_CALL_H_
#define TIMER_THREAD_INTERNAL_BASE_C_CALL_H_

#include "timer_thread/internal/base/label.h"

namespace timer_thread::internal {

struct CCall {
  void operator()() const { function(argument); }
  friend Label LabelOf(const CCall& call) { return LabelOf(call.function); }

  void (*function)(void*);
  void* argument;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_C_CALL_H_
