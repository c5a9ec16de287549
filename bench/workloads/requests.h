// The workloads that measure CPU and wall time per request.

#ifndef BENCH_WORKLOADS_REQUESTS_H_
#define BENCH_WORKLOADS_REQUESTS_H_

#include <atomic>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "bench/rounds.h"
#include "bench/workloads/producer.h"
#include "bench/workloads/server.h"

namespace bench {

// Each thread cancels its own timers, in a tight loop.
template <class Timers>
RequestCost TimeChurn(Timers& timers, const Case& c) {
  std::vector<std::unique_ptr<Producer<Timers>>> producers;
  return TimeProducers(timers, c, producers);
}

template <class Timers>
void Churn(Timers& timers, const Case& c) {
  Report(TimeChurn(timers, c));
}

// The requests of all threads in one table, as in a server where any thread may get any reply.
template <class Timers>
class SharedRequests {
 public:
  SharedRequests(Timers& timers, const Case& c)
      : timers_(timers), case_(c), requests_(c.threads * c.live) {}

  // Arms the thread's share of the table, and then replaces requests as Producer does.
  void FillAndShuffle(size_t thread) {
    for (size_t i = 0; i < case_.live; ++i) ArmAndRelease(requests_[thread * case_.live + i]);
    Random random(thread);
    Make(2 * case_.live, random);
  }

  uint64_t Run(size_t thread, Nanos end) {
    constexpr size_t kBatch = 100;
    Random random(static_cast<uint64_t>(end) + thread);
    uint64_t made = 0;
    for (; MonotonicNow() < end; made += kBatch) Make(kBatch, random);
    return made;
  }

  void CancelShare(size_t thread) {
    for (size_t i = 0; i < case_.live; ++i) Cancel(requests_[thread * case_.live + i]);
  }

 private:
  // Every contender pays for taking `held`, and for fetching its line. The floor shows that cost.
  struct alignas(64) Request {
    std::atomic<bool> held{true};
    typename Timers::Slot slot;
  };

  void Make(size_t count, Random& random) {
    while (count > 0) {
      Request& request = requests_[random.Below(requests_.size())];
      if (request.held.exchange(true)) continue;
      Cancel(request);
      ArmAndRelease(request);
      --count;
    }
  }

  void Cancel(Request& request) {
    if (!timers_.Cancel(request.slot)) CountLostCancels(1);
  }

  void ArmAndRelease(Request& request) {
    timers_.Arm(request.slot, After<Timers>(case_.timeout), CountFired, &request);
    request.held.store(false, std::memory_order_release);  // Publishes `slot` to the exchange.
  }

  Timers& timers_;
  const Case& case_;
  std::vector<Request> requests_;
};

template <class Timers>
void AnyThreadCancels(Timers& timers, const Case& c) {
  SharedRequests<Timers> requests(timers, c);
  RequestLoad load;
  load.before = [&](size_t thread) { requests.FillAndShuffle(thread); };
  load.round = [&](size_t thread, Nanos end) { return requests.Run(thread, end); };
  load.after = [&](size_t thread) { requests.CancelShare(thread); };
  MeasureRequests(c, load);
}

// A ring of requests from a thread that arms them to one that cancels them.
template <class Timers>
class HandOffRing {
 public:
  HandOffRing(Timers& timers, const Case& c) : timers_(timers), case_(c), slots_(c.live) {}

  uint64_t Arm(Nanos end) {
    const uint64_t first = armed_;
    uint64_t next = first;
    while (MonotonicNow() < end) {
      while (next + batch_ > cancelled_.load() + slots_.size()) std::this_thread::yield();
      Slot* const batch = &slots_[next % slots_.size()];
      for (size_t i = 0; i < batch_; ++i) {
        timers_.Arm(batch[i], After<Timers>(case_.timeout), CountFired, &batch[i]);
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
  // Requests are handed over in batches, so that the ring's cache misses do not hide the timer's.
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
  MeasureRequests(c, {round});
}

// Does nothing for a case of any other workload.
template <class Timers>
void RunRequests(Timers& timers, const Case& c) {
  if (c.workload == Workload::kServer) Server(timers, c);
  if (c.workload == Workload::kChurn) Churn(timers, c);
  if (c.workload == Workload::kAnyThread) AnyThreadCancels(timers, c);
  if (c.workload == Workload::kHandOff) HandOff(timers, c);
}

template <class Timers>
void RunRequestCase(const Case& c) {
  Timers timers(c);
  RunRequests(timers, c);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_REQUESTS_H_
