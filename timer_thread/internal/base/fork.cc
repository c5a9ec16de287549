#include "timer_thread/internal/base/fork.h"

#include <pthread.h>

namespace timer_thread::internal {

uint32_t ForkDetector::forks_ = 0;

ForkDetector::ForkDetector() {
  // Not a static initialiser, whose guard a child could inherit locked.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { ++forks_; }); });
}

}  // namespace timer_thread::internal
