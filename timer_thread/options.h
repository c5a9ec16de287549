// The options of a scheduler, and the small types that its methods take and return.

#ifndef TIMER_THREAD_OPTIONS_H_
#define TIMER_THREAD_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <iosfwd>

#include "absl/functional/any_invocable.h"
#include "timer_thread/clock.h"
#include "timer_thread/timer_id.h"

namespace timer_thread {

struct RunningCallback;  // In stats.h.

// Any callable that takes no arguments. Prefer to pass a lambda directly: Stats then shows its own
// name, and it needs no allocation if it is nothrow-movable and at most 32 bytes (a Callback
// allocates above two pointers). Such a lambda is moved under a lock, so the move constructors of
// its captures must not call the scheduler.
using Callback = absl::AnyInvocable<void()>;

enum class CancelResult {
  kCancelled,  // No further run starts, and the callable is destroyed. One caller at most gets it.
  kRunning,    // A run is in progress, and is the last.
  kNotFound,   // No run is in progress or will start.
};

// What a periodic timer does with ticks that are already due when its previous run returns.
enum class MissedTicks {
  kSkip,     // Drop them and keep the phase.
  kDelay,    // Count one period from that return.
  kCatchUp,  // Run them all.
};

// The structure that orders pending timers. docs/queues.md says which to pick when.
enum class QueueKind { kHeap, kTree, kList, kHashedWheel, kHierarchicalWheel };

// Each prints the name of the enumerator, such as kCancelled.
std::ostream& operator<<(std::ostream& out, CancelResult result);
std::ostream& operator<<(std::ostream& out, MissedTicks missed);
std::ostream& operator<<(std::ostream& out, QueueKind kind);

struct SchedulerOptions {
  // Threads that arm timers hash into this many buckets. At most 1024; 0 goes by the CPU count.
  size_t num_buckets = 0;

  // Refuse timers while exactly this many are pending; 0 is no limit. A one-shot timer stops
  // counting when its callback starts. A limit costs each timer two atomic read-modify-writes.
  size_t max_pending = 0;

  QueueKind queue = QueueKind::kHeap;

  // The resolution of the two wheels: positive and finite.
  Delay wheel_tick = std::chrono::milliseconds(1);

  // If empty, the driver runs callbacks itself. Otherwise it passes each due timer to the executor
  // as a job, in deadline order and under no lock. The executor must not throw. A job is move-only,
  // so a std::function cannot hold it. Like a callback, it must not switch fibers while it runs.
  //
  // Until the job starts, Cancel, Reschedule* and Stop still take effect. Destroying a job that has
  // not run drops a one-shot timer, and a periodic one resumes at its next tick. A job may outlive
  // the scheduler, and then does nothing.
  std::function<void(Callback)> executor = nullptr;

  Delay slow_callback_threshold = std::chrono::milliseconds(10);

  // Called after each callback that ran for longer than the threshold, on the thread that ran it
  // and under no lock. With an executor or spare threads, calls may overlap. To see a callback that
  // is still stuck, read Stats::running.
  std::function<void(const RunningCallback&)> on_slow_run = nullptr;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_OPTIONS_H_
