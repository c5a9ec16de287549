// Runs a test in a process that can get no more memory.

#ifndef TIMER_THREAD_TESTS_INTEGRATIONS_BRPC_NO_MEMORY_H_
#define TIMER_THREAD_TESTS_INTEGRATIONS_BRPC_NO_MEMORY_H_

#include <sys/resource.h>

#include <cstdlib>

namespace timer_thread {

// While it exists, mmap fails as it does at vm.max_map_count, and this thread's malloc fails too.
// A sanitizer's runtime does not survive that.
class NoMemory {
 public:
  NoMemory() {
    getrlimit(RLIMIT_AS, &usual_);
    const rlimit none = {0, usual_.rlim_max};
    setrlimit(RLIMIT_AS, &none);
    for (size_t size = 1024; size >= sizeof(void*); size -= sizeof(void*)) {
      while (void* block = std::malloc(size)) {
        *static_cast<void**>(block) = blocks_;
        blocks_ = block;
      }
    }
  }
  NoMemory(const NoMemory&) = delete;
  NoMemory& operator=(const NoMemory&) = delete;

  ~NoMemory() {
    setrlimit(RLIMIT_AS, &usual_);
    while (void* block = blocks_) {
      blocks_ = *static_cast<void**>(block);
      std::free(block);
    }
  }

 private:
  rlimit usual_ = {};
  void* blocks_ = nullptr;  // A linked list of all that malloc had left.
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_INTEGRATIONS_BRPC_NO_MEMORY_H_
