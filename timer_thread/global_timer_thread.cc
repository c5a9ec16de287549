// TimerThread::Global and its options. Both are published by compare-and-swap, because a forked
// child could inherit a mutex, or the guard of a static variable, in the locked state.

#include <dlfcn.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/base/os_scheduling.h"
#include "timer_thread/internal/base/os_thread.h"
#include "timer_thread/timer_thread.h"

namespace timer_thread {
namespace {

// Immutable once published. Never freed, since another thread may be reading it.
struct Configuration {
  SchedulerOptions options;
  ThreadOptions thread_options;
  bool used = false;  // Global has used it, in the process that published it.
  internal::ForkDetector publisher = {};
  const Configuration* replaced = nullptr;  // The previous one, kept reachable for leak checkers.

  bool is_final() const { return used && !publisher.forked(); }
};

std::atomic<const Configuration*> configuration{nullptr};
std::atomic<TimerThread*> global{nullptr};

// Fails if the configuration is no longer `current`.
bool Replace(const Configuration* current, Configuration next) {
  next.replaced = current;
  auto owned = std::make_unique<Configuration>(std::move(next));
  if (!configuration.compare_exchange_strong(current, owned.get())) return false;
  static_cast<void>(owned.release());
  return true;
}

// From here on, ConfigureGlobal fails in this process.
const Configuration& FinalConfiguration() {
  for (;;) {
    const Configuration* current = configuration.load();
    if (current != nullptr && current->is_final()) return *current;
    Replace(current, current != nullptr
                         ? Configuration{current->options, current->thread_options, /*used=*/true}
                         : Configuration{{}, {}, /*used=*/true});
  }
}

// The thread never ends, so dlclose must never unmap its code.
void KeepThisModuleLoaded() {
  Dl_info module = {};
  if (dladdr(&global, &module) == 0) return;
#ifdef __linux__
  // The main program is never unloaded, and dlopen would open its file to recognise it.
  Dl_info program = {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program);
  if (module.dli_fbase == program.dli_fbase) return;
#endif
  // Looked up by name, because a reference to dlopen makes a static link warn.
  const auto open = reinterpret_cast<void* (*)(const char*, int)>(dlsym(RTLD_DEFAULT, "dlopen"));
  if (open == nullptr ||
      open(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) {
    dlerror();  // Clears the error, so that the program does not see it.
  }
}

// Threads that race to be first each start a candidate, and all but one of these are destroyed.
struct Candidate {
  // True for the candidate that is kept. The starting thread and the new ones all call this, so
  // that none of them has to wait for another to publish it.
  bool Publish() const {
    TimerThread* seen = inherited;
    return global.compare_exchange_strong(seen, timers) || seen == timers;
  }

  // Held by the starting thread until it has set up the new threads and written `timers`.
  internal::Mutex starting;
  TimerThread* timers = nullptr;
  TimerThread* inherited = nullptr;
};

ThreadOptions OptionsFor(std::shared_ptr<Candidate> candidate, const ThreadOptions& configured) {
  ThreadOptions options = configured;
  options.block_signals = true;
  options.on_start = [candidate = std::move(candidate), on_start = configured.on_start] {
    internal::ResetInheritedState();
    { const internal::MutexLock wait_for_starter(candidate->starting); }
    if (candidate->Publish() && on_start) on_start();
  };
  return options;
}

}  // namespace

absl::Status TimerThread::ConfigureGlobal(SchedulerOptions options, ThreadOptions thread_options) {
  return internal::CreateOrReport([&]() -> absl::Status {
    if (absl::Status status = Validate(options, thread_options); !status.ok()) return status;
    const Configuration next{std::move(options), std::move(thread_options)};
    for (;;) {
      const Configuration* current = configuration.load();
      if (current != nullptr && current->is_final()) {
        return absl::FailedPreconditionError(
            "TimerThread::Global has already started; call ConfigureGlobal before its first use");
      }
      if (Replace(current, next)) return absl::OkStatus();
    }
  });
}

TimerThread& TimerThread::Global() {
  TimerThread* const current = global.load();
  if (current != nullptr && !current->IsStopped()) return *current;  // Only a fork stops it.
  if (current == nullptr) KeepThisModuleLoaded();

  const Configuration& configured = FinalConfiguration();
  const auto candidate = std::make_shared<Candidate>();
  candidate->inherited = current;
  candidate->starting.Lock();
  absl::StatusOr<std::unique_ptr<TimerThread>> created =
      Create(configured.options, OptionsFor(candidate, configured.thread_options));
  if (!created.ok()) {
    std::fprintf(stderr, "TimerThread::Global: %s\n", created.status().ToString().c_str());
    std::abort();
  }
  (*created)->IgnoreStop();
  for (const pthread_t thread : (*created)->threads_) internal::ScheduleLikeProcess(thread);
  candidate->timers = created->get();
  candidate->starting.Unlock();
  return candidate->Publish() ? *created->release() : *global.load();
}

}  // namespace timer_thread
