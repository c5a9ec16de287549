// Real gRPC calls over loopback, with their deadlines on our timer. Every tenth gets no answer.

#include <chrono>
#include <future>
#include <iostream>
#include <memory>
#include <utility>

#include "timer_thread/integrations/grpc.h"
#include "tools/examples/grpc_loopback.h"

namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

struct Totals {
  int successes = 0;
  int timeouts = 0;
  int early_timeouts = 0;
};

// Nothing in here knows of timer_thread.
Totals MakeCalls() {
  Totals totals;
  example::Loopback loopback;
  for (int i = 1; i <= 200; ++i) {
    const bool hang = i % 10 == 0;
    const std::chrono::milliseconds timeout = hang ? 20ms : 30s;
    const steady_clock::time_point start = steady_clock::now();
    const auto ended = std::make_shared<std::promise<grpc::StatusCode>>();
    loopback.Call(hang ? example::kHang : example::kEcho,
                  std::chrono::system_clock::now() + timeout,
                  [ended](grpc::StatusCode code) { ended->set_value(code); });
    const grpc::StatusCode code = ended->get_future().get();
    if (code == grpc::StatusCode::OK) ++totals.successes;
    if (code == grpc::StatusCode::DEADLINE_EXCEEDED) {
      ++totals.timeouts;
      if (steady_clock::now() - start < timeout) ++totals.early_timeouts;
    }
  }
  return totals;
}

}  // namespace

int main() {
  auto engine = timer_thread::GrpcEventEngine::Create().value();
  const std::shared_ptr<timer_thread::Scheduler> timers = engine->shared_scheduler();
  SetDefaultEventEngine(std::move(engine));  // Moved: the shutdown waits for every reference.

  const Totals totals = MakeCalls();
  const timer_thread::Stats stats = timers->GetStats();
  std::cout << totals.successes << " OK, " << totals.timeouts << " DEADLINE_EXCEEDED, "
            << totals.early_timeouts << " of them early\n"
            << stats;

  grpc_event_engine::experimental::ShutdownDefaultEventEngine();

  const bool calls_ok = totals.successes == 180 && totals.timeouts == 20;
  const bool on_our_timer = stats.cancelled >= 180 && stats.fired >= 20;
  return calls_ok && on_our_timer && totals.early_timeouts == 0 ? 0 : 1;
}
