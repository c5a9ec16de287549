#include "tools/stress/hold.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace timer_thread::stress {
namespace {

enum class State { kFree, kAsked, kHeld, kReleased };

std::atomic<State> state{State::kFree};
thread_local volatile bool in_allocator = false;

// Relaxed, so that a hold orders nothing that ThreadSanitizer should see ordered by the library.
void Set(State to) { state.store(to, std::memory_order_relaxed); }

State AwaitChangeFrom(State from) {
  State seen = from;
  while ((seen = state.load(std::memory_order_relaxed)) == from) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return seen;
}

void StandStill(int /*signal*/) {
  const int saved_errno = errno;
  if (!in_allocator) {
    Set(State::kHeld);
    AwaitChangeFrom(State::kHeld);
  }
  Set(State::kFree);
  errno = saved_errno;
}

}  // namespace

Hold::Hold(std::thread& thread) {
  struct sigaction action = {};
  action.sa_handler = StandStill;
  sigaction(SIGUSR2, &action, nullptr);
  do {
    Set(State::kAsked);
    pthread_kill(thread.native_handle(), SIGUSR2);
  } while (AwaitChangeFrom(State::kAsked) != State::kHeld);
}

Hold::~Hold() {
  Set(State::kReleased);
  AwaitChangeFrom(State::kReleased);
}

}  // namespace timer_thread::stress

// ThreadSanitizer has its own operators, and delivers no signal inside them.
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)

using timer_thread::stress::in_allocator;

// The standard library's array and nothrow forms call these.
void* operator new(size_t size, std::align_val_t alignment) {
  void* memory = nullptr;
  in_allocator = true;
  const int error = posix_memalign(&memory, static_cast<size_t>(alignment), size);
  in_allocator = false;
  if (error != 0) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept {
  in_allocator = true;
  std::free(memory);
  in_allocator = false;
}

void* operator new(size_t size) {
  return operator new (size, std::align_val_t{alignof(std::max_align_t)});
}
void operator delete(void* memory, size_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { operator delete(memory); }

#endif
