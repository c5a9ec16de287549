// The workloads that measure CPU and wall time per request.

#ifndef BENCH_WORKLOADS_REQUESTS_H_
#define BENCH_WORKLOADS_REQUESTS_H_

#include <atomic>
#include <deque>
#include <thread>
#include <vector>

#include "bench/workloads/producer.h"

namespace bench {

template <class Timers>
void Churn(Timers& timers, const Case& c) {
  std::deque<Producer<Timers>> producers;
  for (size_t i = 0; i < c.threads; ++i) producers.emplace_back(timers, c, i);
  RequestLoad load;
  if (c.timeout == kLongTimeout) {
    // Filling and emptying go through memory in order, which would flatter a large case.
    load.before = [&](size_t thread) { producers[thread].Fill(); };
    load.round = [&](size_t thread, Nanos end) { return producers[thread].Run(end); };
    load.after = [&](size_t thread) { producers[thread].CancelAll(); };
  } else {
    // Short timers would fire between the rounds.
    load.round = [&](size_t thread, Nanos end) {
      Producer<Timers>& producer = producers[thread];
      producer.Fill();
      const uint64_t made = producer.Run(end);
      producer.CancelAll();
      return made + c.live;
    };
  }
  timers.ReportCounters(MeasureRequests(c, load));
}

template <class Timers>
void ShortThreads(Timers& timers, const Case& c) {
  Producer<Timers> producer(timers, c, 0);
  const auto round = [&](size_t /*thread*/, Nanos end) {
    uint64_t made = 0;
    while (MonotonicNow() < end) {
      std::thread([&] {
        producer.Fill();
        made += c.live + producer.Run(end, c.requests);
        producer.CancelAll();
      }).join();
    }
    return made;
  };
  timers.ReportCounters(MeasureRequests(c, {round}));
}

// A ring of requests from a thread that arms them to one that cancels them.
template <class Timers>
class HandOffRing {
 public:
  HandOffRing(Timers& timers, const Case& c) : timers_(timers), case_(c), slots_(c.live) {}

  uint64_t Arm(Nanos end) {
    const bool read_clock = case_.read_clock && !Timers::kTakesDelays;
    const uint64_t first = armed_;
    uint64_t next = first;
    while (MonotonicNow() < end) {
      while (next + batch_ > cancelled_.load() + slots_.size()) std::this_thread::yield();
      When when = {Timers::Now(), case_.timeout};
      Slot* const batch = &slots_[next % slots_.size()];
      for (size_t i = 0; i < batch_; ++i) {
        if (read_clock) when.now = Timers::Now();
        timers_.Arm(batch[i], when, CountFired, &batch[i]);
      }
      armed_ = next += batch_;
    }
    finished_ = true;
    return next - first;
  }

  void Cancel() {
    for (uint64_t next = cancelled_; !finished_ || next != armed_;) {
      if (next == armed_) {
        std::this_thread::yield();
        continue;
      }
      Slot* const batch = &slots_[next % slots_.size()];
      for (size_t i = 0; i < batch_; ++i) {
        if (!timers_.Cancel(batch[i])) CountLostCancels(1);
      }
      cancelled_ = next += batch_;
    }
    finished_ = false;
  }

 private:
  using Slot = typename Timers::Slot;

  Timers& timers_;
  const Case& case_;
  std::vector<Slot> slots_;
  // Passed on in batches, so that the ring's own cache misses do not hide the timer's.
  const size_t batch_ = slots_.size() / 8;
  alignas(128) std::atomic<uint64_t> armed_{0};
  std::atomic<bool> finished_{false};
  alignas(128) std::atomic<uint64_t> cancelled_{0};
};

template <class Timers>
void HandOff(Timers& timers, const Case& c) {
  std::deque<HandOffRing<Timers>> rings;
  for (size_t i = 0; i < c.threads; ++i) rings.emplace_back(timers, c);
  const auto round = [&](size_t thread, Nanos end) -> uint64_t {
    if (thread % 2 == 0) return rings[thread / 2].Arm(end);
    rings[thread / 2].Cancel();
    return 0;
  };
  timers.ReportCounters(MeasureRequests(c, {round}));
}

// Declines a case of any other workload.
template <class Timers>
void RunRequests(Timers& timers, const Case& c) {
  if (c.workload == Workload::kChurn) Churn(timers, c);
  if (c.workload == Workload::kHandOff) HandOff(timers, c);
  if (c.workload == Workload::kShortThreads) ShortThreads(timers, c);
}

// For a timer that only one thread may use: it takes the cases with one thread and no firing.
template <class Timers>
void RunUnlockedCase(const Case& c) {
  if (c.workload != Workload::kChurn || c.threads != 1 || c.timeout != kLongTimeout) return;
  Timers timers(c);
  Churn(timers, c);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_REQUESTS_H_
