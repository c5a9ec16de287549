// The worker for the parts of our library that have figures of their own: queues and IdleTracker.

#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include "bench/rounds.h"
#include "bench/workloads/contender.h"
#include "timer_thread/idle_tracker.h"
#include "timer_thread/internal/queue/make_queue.h"
#include "timer_thread/timer_thread.h"

namespace bench {
namespace {

using timer_thread::IdleTracker;
using timer_thread::queue::Entry;
using timer_thread::queue::Queue;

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

void MeasureQueue(const Case& c) {
  std::vector<Nanos> deadlines(c.live);
  Random random(1);
  double timers = 0, nanos = 0, bytes = 0;
  for (const Nanos end = MonotonicNow() + c.duration; timers == 0 || MonotonicNow() < end;) {
    for (Nanos& deadline : deadlines) {
      deadline = 1 + static_cast<Nanos>(random.Below(static_cast<uint64_t>(c.spread / 10))) * 10;
    }
    const auto queue = timer_thread::queue::MakeQueue(static_cast<timer_thread::QueueKind>(c.queue),
                                                      kMs, [](uint64_t) { return false; });
    nanos += NanosOf([&] {
      for (const Nanos deadline : deadlines) queue->Push({deadline, 0}, 0);
    });
    bytes = static_cast<double>(queue->memory_bytes());
    nanos += NanosOf([&] { Expire(*queue, c.live); });
    timers += static_cast<double>(c.live);
  }
  Report("cpu_ns", nanos / timers);
  Report("bytes_per_timer", bytes / static_cast<double>(c.live));
}

// Touches go to connections picked at random.
void MeasureIdleTracker(const Case& c) {
  const MemoryMeter memory;
  const auto timers = timer_thread::TimerThread::Create().value();
  const auto tracker = IdleTracker::Create(*timers, std::chrono::nanoseconds(c.timeout),
                                           std::chrono::milliseconds(100), [](uint64_t) {})
                           .value();
  std::vector<IdleTracker::Handle> handles(c.live);
  for (IdleTracker::Handle& handle : handles) handle = tracker->Add(0).value();
  const auto round = [&](size_t /*thread*/, Nanos end) {
    constexpr uint64_t kBatch = 100;
    Random random(static_cast<uint64_t>(end));
    uint64_t touches = 0;
    for (; MonotonicNow() < end; touches += kBatch) {
      for (uint64_t i = 0; i < kBatch; ++i) tracker->Touch(handles[random.Below(handles.size())]);
    }
    return touches;
  };
  MeasureRequests(c, {round});
  Report("peak_mb", memory.PeakBytes() / 1e6);
}

void Run(const Case& c) {
  if (c.workload == Workload::kQueue) MeasureQueue(c);
  if (c.workload == Workload::kIdleTracker) MeasureIdleTracker(c);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
