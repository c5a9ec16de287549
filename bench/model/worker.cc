// Runs the library's source on the model of machine.h, with a producer on each core.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "bench/model/machine.h"
#include "bench/workloads/contender.h"
#include "timer_thread/timer_thread.h"

namespace bench {
namespace {

using std::chrono::nanoseconds;
using timer_thread::Callback;
using timer_thread::TimerId;

constexpr Nanos kMeanWork = kUs;  // Between a core's requests.

// Its own members are not atomic, so the model counts only the library's transfers.
class Server {
 public:
  explicit Server(const Case& c) : case_(c), in_flight_(c.threads) {
    timer_thread::SchedulerOptions options;
    options.num_buckets = c.buckets;
    options.max_pending = c.max_pending;
    if (c.executor) options.executor = [this](Callback job) { jobs_.push_back(std::move(job)); };
    timers_ = timer_thread::TimerThread::Create(options).value();
  }

  [[noreturn]] void Serve(size_t core) {
    Random random(core + 1);
    std::vector<TimerId>& own = in_flight_[core];
    std::vector<TimerId>& theirs = in_flight_[(core + 1) % case_.threads];
    std::vector<TimerId>& to_cancel = case_.foreign ? theirs : own;
    for (;;) {
      model::Work(static_cast<Nanos>(random.Below(2 * kMeanWork)));
      if (to_cancel.size() >= case_.live) CancelOne(to_cancel, random);
      if (own.size() < 2 * case_.live) {
        const TimerId id = Schedule(case_.timeout);
        own.push_back(id);
      }
      if (case_.executor && random.Below(1000) == 0) Schedule(100 * kUs);
      if (jobs_.empty()) continue;
      Callback job = std::move(jobs_.front());
      jobs_.pop_front();
      job();
    }
  }

  uint64_t requests() const { return requests_; }

 private:
  TimerId Schedule(Nanos timeout) {
    const TimerId id = timers_->ScheduleAfter(nanoseconds(timeout), [] {});
    RequireAccepted(static_cast<bool>(id));
    ++requests_;
    return id;
  }

  void CancelOne(std::vector<TimerId>& ids, Random& random) {
    const TimerId id = std::exchange(ids[random.Below(ids.size())], ids.back());
    ids.pop_back();
    if (timers_->Cancel(id) != timer_thread::CancelResult::kCancelled) Fail("a cancel lost");
  }

  const Case& case_;
  std::vector<std::vector<TimerId>> in_flight_;
  std::deque<Callback> jobs_;
  std::unique_ptr<timer_thread::TimerThread> timers_;
  uint64_t requests_ = 0;
};

[[noreturn]] void Direct(const Case& c) {
  Server server(c);
  for (size_t core = 0; core < c.threads; ++core) {
    model::StartCore([&server, core] { server.Serve(core); });
  }
  model::Work(4 * c.duration);  // Pools grow, and threads spread over the buckets.
  model::TakeTraffic();
  const uint64_t before = server.requests();
  model::Work(c.duration);
  const model::Traffic traffic = model::TakeTraffic();
  const double millions = static_cast<double>(server.requests() - before) / 1e6;
  Report("transfers_per_M", static_cast<double>(traffic.transfers) / millions);
  Report(("hottest:" + traffic.hottest_line + ":_per_M").c_str(),
         static_cast<double>(traffic.of_hottest_line) / millions);
  std::fflush(stdout);
  std::_Exit(0);
}

void Run(const Case& c) {
  if (c.workload == Workload::kModel) model::Boot([&] { Direct(c); });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
