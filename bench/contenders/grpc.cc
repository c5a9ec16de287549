// gRPC's EventEngine, through the overload of RunAfter that its own code uses.

#include <grpc/event_engine/event_engine.h>
#include <grpc/grpc.h>

#include <chrono>
#include <memory>
#include <optional>

#include "absl/synchronization/mutex.h"
#include "bench/workloads/run_case.h"

namespace bench {
namespace {

using grpc_event_engine::experimental::EventEngine;

class Grpc : public Contender {
 public:
  static constexpr bool kTakesDelays = true;
  using Slot = std::optional<EventEngine::TaskHandle>;

  explicit Grpc(const Case& /*c*/) {
    // Some builds of Abseil turn this on, and it takes a process-wide lock.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc_init();
    engine_ = grpc_event_engine::experimental::CreateEventEngine();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = engine_->RunAfter(std::chrono::nanoseconds(when.delay),
                             [function, argument] { function(argument); });
  }
  bool Cancel(Slot& slot) { return slot && engine_->Cancel(*slot); }

 private:
  std::shared_ptr<EventEngine> engine_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::RunCase<bench::Grpc>); }
