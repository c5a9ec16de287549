// A current gRPC, on its own engine or on GrpcEventEngine: timers alone, and calls over loopback.

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "bench/workloads/requests.h"
#include "timer_thread/integrations/grpc.h"
#include "tools/examples/grpc_loopback.h"

namespace bench {
namespace {

using grpc_event_engine::experimental::EventEngine;
using std::chrono::nanoseconds;
using std::chrono::system_clock;

class Timers : public Contender {
 public:
  static constexpr bool kTakesDelays = true;
  using Slot = EventEngine::TaskHandle;

  explicit Timers(EventEngine& engine) : engine_(engine) {}

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = engine_.RunAfter(nanoseconds(when.delay), Call{function, argument});
  }
  bool Cancel(Slot& slot) { return engine_.Cancel(slot); }

 private:
  EventEngine& engine_;
};

void CallAndWait(example::Loopback& loopback, const char* method, system_clock::time_point deadline,
                 const std::function<void(grpc::StatusCode)>& done) {
  const auto ended = std::make_shared<std::promise<void>>();
  loopback.Call(method, deadline, [&done, ended](grpc::StatusCode code) {
    done(code);
    ended->set_value();
  });
  ended->get_future().wait();
}

auto RecordLateness(system_clock::time_point deadline) {
  return [deadline](grpc::StatusCode code) {
    if (code != grpc::StatusCode::DEADLINE_EXCEEDED) Fail("a call did not time out");
    RecordSample(nanoseconds(system_clock::now() - deadline).count());
  };
}

void Calls(example::Loopback& loopback, const Case& c) {
  const auto round = [&](size_t /*thread*/, Nanos end) {
    uint64_t made = 0;
    for (; MonotonicNow() < end; ++made) {
      CallAndWait(loopback, example::kEcho, system_clock::now() + nanoseconds(c.timeout),
                  [](grpc::StatusCode code) {
                    if (code != grpc::StatusCode::OK) Fail("a call failed");
                  });
    }
    return made;
  };
  MeasureRequests(c, {round});
}

// One call at a time. gRPC rounds deadlines up to milliseconds, so they fall evenly within one.
void Deadlines(example::Loopback& loopback, const Case& c) {
  ReserveSamples(c.live);
  Random random(1);
  for (size_t i = 0; i < c.live; ++i) {
    const auto deadline =
        system_clock::now() + nanoseconds(c.timeout + static_cast<Nanos>(random.Below(kMs)));
    CallAndWait(loopback, example::kHang, deadline, RecordLateness(deadline));
  }
  AwaitAndReportSamples(c.live);
}

void DeadlinesOnBusyCores(example::Loopback& loopback, const Case& c) {
  std::atomic<bool> over{false};
  std::vector<std::thread> spinners(c.threads);
  for (std::thread& spinner : spinners) {
    spinner = std::thread([&] {
      while (!over.load()) continue;
    });
  }
  Deadlines(loopback, c);
  over.store(true);
  for (std::thread& spinner : spinners) spinner.join();
}

void Storm(example::Loopback& loopback, const Case& c) {
  ReserveSamples(c.live);
  const auto deadline = system_clock::now() + nanoseconds(c.timeout);
  for (size_t i = 0; i < c.live; ++i) {
    loopback.Call(example::kHang, deadline, RecordLateness(deadline));
  }
  const bool smoke = c.timeout < kSec;  // Its figures mean nothing.
  if (!smoke && system_clock::now() > deadline) Fail("the calls were not all started in time");
  AwaitAndReportSamples(c.live);
}

void Run(const Case& c) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (c.our_engine) {
    timer_thread::ThreadOptions thread;
    thread.spare_threads = c.spare_threads;
    SetDefaultEventEngine(timer_thread::GrpcEventEngine::Create({}, thread).value());
  }
  // Never destroyed: the worker ends with gRPC's threads still running.
  auto& loopback = *new example::Loopback;
  if (!loopback.Connect()) Fail("cannot connect over loopback");
  if (c.workload == Workload::kGrpcCalls) Calls(loopback, c);
  if (c.workload == Workload::kLone) Deadlines(loopback, c);
  if (c.workload == Workload::kBusyCores) DeadlinesOnBusyCores(loopback, c);
  if (c.workload == Workload::kStorm) Storm(loopback, c);
  if (c.workload == Workload::kChurn) {
    const auto engine = grpc_event_engine::experimental::GetDefaultEventEngine();
    Timers timers(*engine);
    Churn(timers, c);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
