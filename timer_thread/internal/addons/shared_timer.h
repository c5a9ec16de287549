// Not public. The base of an add-on that serves many entries with one timer of a scheduler. It owns
// that timer, the add-on's mutex, and the rules for calling user code and for ending.
//
// The timer is periodic, and each run moves it to the next wake-up. So it is requested only when
// the first entry arrives, where a refusal can be reported, and it survives a discarded job.
//
// A cancelled timer may already be on its way into Run. It holds a reference, finds that it is no
// longer timer_, and leaves. While a run is at work timer_ does not change, so runs never overlap,
// and timer_ is all that Close has to wait for.

#ifndef TIMER_THREAD_INTERNAL_ADDONS_SHARED_TIMER_H_
#define TIMER_THREAD_INTERNAL_ADDONS_SHARED_TIMER_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/engine/frame.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

class SharedTimer {
 public:
  SharedTimer(const SharedTimer&) = delete;
  SharedTimer& operator=(const SharedTimer&) = delete;

  // In place of delete. Waits for a run on another thread.
  void Close() {
    if (forked()) return;  // Leaks: another thread may have been in the middle of a change.
    mutex_.Lock();
    closed_ = true;
    const TimerId timer = timer_;
    mutex_.Unlock();
    scheduler_.CancelAndWait(timer);
    if (!Frame::Inside(this)) DestroyCallables();
    Unref()(this);
  }

  // Returns once the call for `entry` is over, or at once if this very thread is making it.
  void AwaitCall(uint64_t entry) {
    if (Frame::Inside(this)) return;
    const MutexLock lock(mutex_);
    while (Calling(entry)) {
      call_awaited_ = true;
      const uint32_t seen = awaited_calls_.load();
      Unlocked([&] { FutexWait(awaited_calls_, seen, kNever); });
    }
  }

  // The entry whose call this thread is making, or 0. No lock: only that thread writes calling_.
  uint64_t CurrentCall() const ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return Frame::Inside(this) ? calling_ : 0;
  }

 protected:
  // A run that the executor discards is made up for within `retry`.
  SharedTimer(Scheduler& scheduler, Nanos retry) : scheduler_(scheduler), retry_(retry) {}
  virtual ~SharedTimer() = default;

  // Does a bounded share of what is due, and stops early once closed(). Returns when to run again,
  // or kNever if no entry is left.
  virtual Nanos Work() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;

  // Lets Close destroy the user's callables, although a cancelled timer may still hold a reference.
  virtual void DestroyCallables() ABSL_LOCKS_EXCLUDED(mutex_) = 0;

  Nanos Now() const { return Deadline(scheduler_.Now()).nanos(); }

  // If true, the mutex may be held for ever.
  bool forked() const { return fork_detector_.forked(); }

  bool closed() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return closed_ || scheduler_.IsStopped();
  }

  // Sees to it that Work is called, or returns, by `time`. An error says why it never will be.
  absl::Status WakeBy(Nanos time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (closed_) return absl::FailedPreconditionError("the owner is being destroyed");
    if (scheduler_.IsStopped()) return TimerId(Refusal::kStopped).status();
    if (!timer_) {
      references_.fetch_add(1);
      timer_ = scheduler_.ScheduleEvery(ToTimePoint(time), std::chrono::nanoseconds(retry_),
                                        [self = Ref(this)] { self->Run(); });
      wake_at_ = time;
      return timer_.status();
    }
    if (!working_ && time < wake_at_) MoveTo(time);
    return absl::OkStatus();
  }

  // For when the last entry has gone.
  void Rest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!working_) scheduler_.Cancel(std::exchange(timer_, {}));
  }

  // Work brackets the user code of an entry, which is not 0, with these two.
  void BeginCall(uint64_t entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { calling_ = entry; }
  void EndCall() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    calling_ = 0;
    if (!std::exchange(call_awaited_, false)) return;
    awaited_calls_.fetch_add(1);
    FutexWakeAll(&awaited_calls_);
  }

  bool Calling(uint64_t entry) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return entry != 0 && entry == calling_;
  }

  template <class Function>
  void Unlocked(Function function) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    mutex_.Unlock();
    function();
    mutex_.Lock();
  }

  mutable Mutex mutex_;

 private:
  // The scheduler may drop a reference under mutex_, but never the last: the owner's is still held.
  struct Unref {
    void operator()(SharedTimer* self) const {
      if (self->references_.fetch_sub(1) == 1) delete self;
    }
  };
  using Ref = std::unique_ptr<SharedTimer, Unref>;

  void Run() {
    const Frame frame(this, Frame::Kind::kCallback);
    const MutexLock lock(mutex_);
    if (closed_ || scheduler_.CurrentTimer() != timer_) return;
    working_ = true;
    const Nanos next = Work();
    working_ = false;
    if (closed_) return;  // A callback may have destroyed the owner, and then the scheduler.
    if (next == kNever) return Rest();
    MoveTo(std::max(next, Now()));  // A past time would show in Stats as lateness.
  }

  void MoveTo(Nanos time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    wake_at_ = time;
    scheduler_.RescheduleAt(timer_, ToTimePoint(time));  // It fails only after Stop.
  }

  Scheduler& scheduler_;
  const Nanos retry_;
  const ForkDetector fork_detector_;

  Atomic<uint32_t> references_{1};     // The owner's, and one for each callable of a timer.
  Atomic<uint32_t> awaited_calls_{0};  // The futex of AwaitCall. Changed under mutex_.

  TimerId timer_ ABSL_GUARDED_BY(mutex_);
  Nanos wake_at_ ABSL_GUARDED_BY(mutex_) = kNever;
  uint64_t calling_ ABSL_GUARDED_BY(mutex_) = 0;
  bool call_awaited_ ABSL_GUARDED_BY(mutex_) = false;
  bool working_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ADDONS_SHARED_TIMER_H_
