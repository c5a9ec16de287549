// folly's HHWheelTimer, which is for one thread, with its default tick of 10 ms. Its callbacks are
// embedded in the slots. Nothing fires in its cases, so it is spared the cost of its event loop.

#include <folly/io/async/EventBase.h>
#include <folly/io/async/HHWheelTimer.h>

#include <chrono>

#include "bench/workloads/requests.h"

namespace bench {
namespace {

class FollyWheel : public Contender {
 public:
  static constexpr bool kTakesDelays = true;

  struct Slot final : folly::HHWheelTimer::Callback {
    void timeoutExpired() noexcept override { call(); }
    void callbackCanceled() noexcept override {}

    Call call;
  };

  explicit FollyWheel(const Case& /*c*/) {}

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot.call = {function, argument};
    wheel_->scheduleTimeout(&slot, std::chrono::milliseconds(when.delay / kMs));
  }
  static bool Cancel(Slot& slot) {
    const bool pending = slot.isScheduled();
    slot.cancelTimeout();
    return pending;
  }

 private:
  folly::EventBase loop_;
  const folly::HHWheelTimer::UniquePtr wheel_ = folly::HHWheelTimer::newTimer(&loop_);
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return WorkerMain(argc, argv, bench::RunRequestCase<bench::FollyWheel>);
}
