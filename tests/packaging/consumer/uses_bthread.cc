#include <climits>

#include "bthread/timer_thread.h"

#ifdef ABSL_BASE_CONFIG_H_
#error "the brpc-compatible header must show no Abseil"
#endif
#if defined(WANTS_CXX14) && __cplusplus != 201402L
#error "the target must not raise the C++ standard"
#endif

int main() {
  bthread::TimerThread* timers = bthread::get_or_create_global_timer_thread();
  return timers->unschedule(timers->schedule([](void* /*arg*/) {}, nullptr, {INT_MAX, 0}));
}
