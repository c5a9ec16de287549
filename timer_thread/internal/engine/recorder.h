// Not public. Keeps the figures of Stats.
//
// Schedule and Cancel count nothing. A task's generation already says how many timers it has held,
// so Read works out `scheduled` and `cancelled` from the pool and from the rarer events below.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_RECORDER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_RECORDER_H_

#include <cstddef>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/store/pool.h"
#include "timer_thread/stats.h"

namespace timer_thread::internal {

class alignas(64) Recorder {
 public:
  // A run in progress. It lives on its runner's stack, from BeginRun to EndRun.
  struct Record {
    Task::Run run;
    Nanos started = 0;
    Record* older = nullptr;
    Record* newer = nullptr;
  };

  void BeginRun(Record& record);

  // EndRun of a one-shot timer, and CountDrop, must come before the task is released.
  void EndRun(Record& record, Nanos now);
  void CountDrop();

  void CountRefusal() { refused_.fetch_add(1); }
  void CountWakeup() { wakeups_.fetch_add(1); }
  void SetQueueBytes(size_t bytes) { queue_bytes_.store(bytes); }

  // Leaves `running->elapsed` and the buckets' figures to the caller.
  Stats Read(const Pool& pool);

 private:
  Mutex mutex_;
  Record* oldest_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Record* newest_ ABSL_GUARDED_BY(mutex_) = nullptr;
  uint64_t one_shots_finished_ ABSL_GUARDED_BY(mutex_) = 0;
  Stats stats_ ABSL_GUARDED_BY(mutex_);

  alignas(64) Atomic<uint64_t> refused_{0};
  Atomic<uint64_t> wakeups_{0};
  Atomic<size_t> queue_bytes_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_RECORDER_H_
