#include "timer_thread/internal/base/fork.h"

#include <pthread.h>
#include <unistd.h>

namespace timer_thread::internal {
namespace {

ForkCounter fork_counter;

// Registers the handlers at load time. A handler that is registered during a fork misses that fork,
// and some C libraries deadlock if one handler registers another.
[[maybe_unused]] const ForkDetector first_detector;

}  // namespace

ForkCounter& ForkCounter::Get() {
  // Not a static initialiser, whose guard a child could inherit locked.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, RegisterHandlers);
  return fork_counter;
}

void ForkCounter::RegisterHandlers() {
  const auto prepare = [] {
    fork_counter.ForksByProcessId();  // The program's child handler may fork before ours runs.
    fork_counter.forking_process_.store(getpid());
    fork_counter.state_.fetch_add(kUnderWay);
  };
  const auto in_parent = [] { fork_counter.state_.fetch_sub(kUnderWay); };
  // It does not look at the process id, which in a new namespace may equal the parent's.
  const auto in_child = [] { fork_counter.CountFork(fork_counter.state_.load()); };
  pthread_atfork(prepare, in_parent, in_child);
}

uint32_t ForkCounter::ForksByProcessId() {
  const uint64_t state = state_.load();
  if (state >= kUnderWay && getpid() != forking_process_.load()) CountFork(state);
  return static_cast<uint32_t>(state_.load());
}

// Only the first call in each child has an effect.
void ForkCounter::CountFork(uint64_t inherited_state) {
  if (inherited_state < kUnderWay) return;
  state_.compare_exchange_strong(inherited_state, (inherited_state + 1) % kUnderWay);
}

}  // namespace timer_thread::internal
