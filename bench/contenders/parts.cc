// Not a rival: the parts of our library that have figures of their own.

#include <malloc.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include "bench/workloads/contender.h"
#include "timer_thread/idle_tracker.h"
#include "timer_thread/internal/queue/make_queue.h"
#include "timer_thread/manual_scheduler.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/timer_thread.h"

namespace bench {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;
using std::chrono::seconds;
using timer_thread::IdleTracker;
using timer_thread::queue::Entry;
using timer_thread::queue::Queue;

double HeapBytes() {
  const struct mallinfo2 info = mallinfo2();
  return static_cast<double>(info.uordblks + info.hblkhd);
}

template <class Work>
double NanosOf(Work work) {
  const Nanos start = MonotonicNow();
  work();
  return static_cast<double>(MonotonicNow() - start);
}

// Serves the queue as a driver does that wakes at most once a millisecond.
void Expire(Queue& queue, size_t expected) {
  std::array<Entry, 64> batch;
  for (Nanos now = 0; queue.size() != 0;) {
    const Nanos wake = queue.NextWake();
    if (wake > now) now = std::max(wake, now + kMs);
    while (const size_t count = queue.PopDue(now, absl::MakeSpan(batch))) expected -= count;
  }
  if (expected != 0) Fail("the queue lost entries");
}

// A cancel costs a queue nothing at the time. What it pays for is the sweep that removes the entry.
void MeasureQueue(const Case& c) {
  std::vector<Nanos> deadlines(c.live);
  Random random(1);
  bool cancelled = false;
  double timers = 0, insert = 0, cancel = 0, expire = 0, bytes = 0;
  for (const Nanos end = MonotonicNow() + c.duration; timers == 0 || MonotonicNow() < end;) {
    for (Nanos& deadline : deadlines) {
      deadline = 1 + static_cast<Nanos>(random.Below(static_cast<uint64_t>(c.spread / 10))) * 10;
    }
    const double empty = timers == 0 ? HeapBytes() : 0;
    const auto queue = timer_thread::queue::MakeQueue(static_cast<timer_thread::QueueKind>(c.queue),
                                                      kMs, [&](uint64_t) { return cancelled; });
    const auto fill = [&] {
      for (const Nanos deadline : deadlines) queue->Push({deadline, 0}, 0);
    };
    insert += NanosOf(fill);
    if (timers == 0) bytes = HeapBytes() - empty;
    cancelled = true;
    cancel += NanosOf([&] {
      while (queue->size() != 0) queue->Sweep(1024);
    });
    cancelled = false;
    fill();
    expire += NanosOf([&] { Expire(*queue, c.live); });
    timers += static_cast<double>(c.live);
  }
  Report("insert_ns", insert / timers);
  Report("cancel_ns", cancel / timers);
  Report("expire_ns", expire / timers);
  Report("bytes_per_timer", bytes / static_cast<double>(c.live));
}

// The process's CPU for each call of `use`, on connections picked at random.
template <class Use>
double CpuPerUse(const Case& c, Use use) {
  constexpr int kBatch = 1000;
  Random random(1);
  const Nanos cpu_before = ProcessCpu();
  double uses = 0;
  for (const Nanos end = MonotonicNow() + 4 * c.duration; MonotonicNow() < end; uses += kBatch) {
    for (int i = 0; i < kBatch; ++i) use(random.Below(c.live));
  }
  return static_cast<double>(ProcessCpu() - cpu_before) / uses;
}

constexpr seconds kLimit(60);
constexpr milliseconds kTick(100);

void MeasureTouch(const Case& c) {
  const auto timers = timer_thread::TimerThread::Create().value();
  std::vector<IdleTracker::Handle> handles(c.live);
  const double empty = HeapBytes();
  const auto tracker = IdleTracker::Create(*timers, kLimit, kTick, [](uint64_t) {}).value();
  for (IdleTracker::Handle& handle : handles) handle = tracker->Add(0).value();
  Report("bytes_per_connection", (HeapBytes() - empty) / static_cast<double>(c.live));
  Report("touch_ns", CpuPerUse(c, [&](size_t i) { tracker->Touch(handles[i]); }));

  std::vector<timer_thread::TimerId> ids(c.live);
  for (timer_thread::TimerId& id : ids) id = timers->ScheduleAfter(kLimit, [] {});
  Report("cancel_schedule_ns", CpuPerUse(c, [&](size_t i) {
           if (timers->Cancel(ids[i]) != timer_thread::CancelResult::kCancelled)
             CountLostCancels(1);
           ids[i] = timers->ScheduleAfter(kLimit, [] {});
         }));
}

// On virtual time: all connections arrive at once, and each is then heard from every 10 s.
void MeasureTicks(const Case& c) {
  const auto timers = timer_thread::ManualScheduler::Create().value();
  const auto tracker = IdleTracker::Create(*timers, kLimit, kTick, [](uint64_t) {}).value();
  std::vector<IdleTracker::Handle> handles(c.live);
  for (IdleTracker::Handle& handle : handles) handle = tracker->Add(0).value();

  constexpr size_t kTicksPerHeartbeat = 100;
  std::vector<double> ticks(3 * kLimit / kTick);
  for (size_t tick = 0; tick < ticks.size(); ++tick) {
    for (size_t i = tick % kTicksPerHeartbeat; i < c.live; i += kTicksPerHeartbeat) {
      tracker->Touch(handles[i]);
    }
    ticks[tick] = NanosOf([&] { timers->Advance(kTick); });
  }
  std::sort(ticks.begin(), ticks.end());
  Report("tick_p50_us", ticks[ticks.size() / 2] / kUs);
  Report("tick_max_us", ticks.back() / kUs);
  // For scale: the cheapest way to visit every connection.
  Report("touch_all_us", NanosOf([&] {
                           for (const IdleTracker::Handle handle : handles) tracker->Touch(handle);
                         }) / kUs);
}

// Drives a PollableScheduler as an event loop does, and notes the CPU of each call of RunDue.
class StepMeter {
 public:
  explicit StepMeter(timer_thread::PollableScheduler& timers) : timers_(timers) {}

  void DriveUntil(Nanos end) {
    pollfd readable = {timers_.fd(), POLLIN, 0};
    while (MonotonicNow() < end) {
      if (poll(&readable, 1, 1) <= 0) continue;
      const Nanos before = ThreadCpu();
      timers_.RunDue();
      steps_.push_back(ThreadCpu() - before);
    }
  }

  void ReportSteps() const {
    Report("steps", static_cast<double>(steps_.size()));
    ReportPercentiles(steps_);
  }

 private:
  timer_thread::PollableScheduler& timers_;
  std::vector<Nanos> steps_;
};

// Lets the timers come so near that they are in the queue, and then takes them all away. One live
// timer comes before them, and one after.
void MeasureUpkeep(const Case& c) {
  const auto at = [](Nanos time) { return timer_thread::TimePoint(nanoseconds(time)); };
  const auto timers = timer_thread::PollableScheduler::Create().value();
  const auto time_get_stats = [&] { return NanosOf([&] { timers->GetStats(); }) / kUs; };
  const Nanos first = MonotonicNow() + c.timeout;
  bool passed = false;
  RequireAccepted(timers->ScheduleAt(at(first - 1), [] {}) &&
                  timers->ScheduleAt(at(first + c.spread + 1), [&] { passed = true; }));
  std::vector<timer_thread::TimerId> ids(c.live);
  Random random(1);
  for (timer_thread::TimerId& id : ids) {
    const auto offset = static_cast<Nanos>(random.Below(static_cast<uint64_t>(c.spread)));
    id = timers->ScheduleAt(at(first + offset), [] { CountFired(nullptr); });
    RequireAccepted(static_cast<bool>(id));
  }
  Report("stats_at_peak_us", time_get_stats());

  StepMeter meter(*timers);
  meter.DriveUntil(first - 20 * kMs);
  for (const timer_thread::TimerId id : ids) {
    const bool won = c.reset ? timers->RescheduleAt(id, at(first + 3600 * kSec))
                             : timers->Cancel(id) == timer_thread::CancelResult::kCancelled;
    if (!won) CountLostCancels(1);
  }
  while (!passed) meter.DriveUntil(MonotonicNow() + kMs);
  meter.DriveUntil(MonotonicNow() + c.duration);
  meter.ReportSteps();
  Report("stats_after_us", time_get_stats());
}

void Run(const Case& c) {
  if (c.workload == Workload::kUpkeep) return MeasureUpkeep(c);
  if (c.workload == Workload::kQueue) return MeasureQueue(c);
  if (c.workload != Workload::kIdleTracker) return;
  MeasureTouch(c);
  MeasureTicks(c);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
