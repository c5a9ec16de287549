#include "timer_thread/internal/base/fork.h"

#include <pthread.h>
#include <unistd.h>

namespace timer_thread::internal {
namespace {

// The process in which the forks that are under way began.
std::atomic<pid_t> forking_process{0};

// Registers the handlers on loading. A handler that is registered during a fork misses that fork,
// and some C libraries deadlock if one handler registers another.
[[maybe_unused]] const ForkDetector first_detector;

}  // namespace

std::atomic<uint64_t> ForkDetector::state_{0};

ForkDetector::ForkDetector() {
  // Not a static initialiser, whose guard a child could inherit locked.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, RegisterHandlers);
}

void ForkDetector::RegisterHandlers() {
  const auto prepare = [] {
    ForksByProcessId();  // The host's child handler may fork again before ours has run.
    forking_process.store(getpid());
    state_.fetch_add(kUnderWay);
  };
  const auto in_parent = [] { state_.fetch_sub(kUnderWay); };
  // It does not look at the process id, which in a new namespace may equal the parent's.
  const auto in_child = [] { CountFork(state_.load()); };
  pthread_atfork(prepare, in_parent, in_child);
}

uint32_t ForkDetector::ForksByProcessId() {
  const uint64_t state = state_.load();
  if (state >= kUnderWay && getpid() != forking_process.load()) CountFork(state);
  return static_cast<uint32_t>(state_.load());
}

// Takes effect once in each child, for whoever comes first.
void ForkDetector::CountFork(uint64_t inherited_state) {
  if (inherited_state < kUnderWay) return;
  state_.compare_exchange_strong(inherited_state, (inherited_state + 1) % kUnderWay);
}

}  // namespace timer_thread::internal
