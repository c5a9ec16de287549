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

// Any callable that takes no arguments. Pass a lambda itself rather than one of these: it then goes
// by its own name in Stats, and is stored with no allocation if it is nothrow-movable and has up to
// 32 bytes, where a Callback allocates above two pointers. Such a callable is moved into place
// under a lock, so its move constructor must not call the scheduler.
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
  // At most 1024. 0 chooses from the CPU count.
  size_t num_buckets = 0;

  // Refuse timers while this many are pending; 0 is no limit. The limit is exact. A one-shot
  // timer stops counting when its callback starts. It adds two locked instructions to a request.
  size_t max_pending = 0;

  QueueKind queue = QueueKind::kHeap;

  // The resolution of the two wheels: positive and finite.
  Delay wheel_tick = std::chrono::milliseconds(1);

  // If empty, callbacks run on the driving thread. Otherwise that thread passes each due timer to
  // the executor as a job, in deadline order and under no lock. Cancel, Reschedule and Stop win
  // until the job starts. Destroying a job that has not run drops a one-shot timer; a periodic one
  // resumes at its next tick. A job may outlive the scheduler, and then does nothing. The
  // executor must not throw.
  std::function<void(Callback)> executor = nullptr;

  Delay slow_callback_threshold = std::chrono::milliseconds(10);

  // Called after each callback that ran for longer than the threshold, on the thread that ran it
  // and under no lock. With an executor or spare threads, calls may overlap. To see a callback that
  // is still stuck, read Stats::running.
  std::function<void(const RunningCallback&)> on_slow_run = nullptr;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_OPTIONS_H_
