// folly's HeapTimekeeper. Its timers are futures, and the callback is an inline continuation.

#include <folly/futures/Future.h>
#include <folly/futures/HeapTimekeeper.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "bench/workloads/run_case.h"

namespace bench {
namespace {

class Folly : public Contender {
 public:
  static constexpr bool kTakesDelays = true;
  using Slot = std::optional<folly::SemiFuture<folly::Unit>>;

  explicit Folly(const Case& /*c*/) {}

  void Arm(Slot& slot, When when, Function function, void* argument) {
    const std::chrono::nanoseconds delay(std::max<Nanos>(when.delay, 0));
    slot = timekeeper_.after(std::chrono::ceil<folly::HighResDuration>(delay));
    // Cheaper than thenTry, which makes a second future.
    slot->setCallback_([function, argument](auto&& /*executor*/, folly::Try<folly::Unit>&& result) {
      if (result.hasValue()) function(argument);
    });
  }
  bool Cancel(Slot& slot) {
    if (slot) slot->raise(cancellation_);
    return true;
  }

 private:
  folly::HeapTimekeeper timekeeper_;
  // Made once; cancel() would allocate one each time.
  const folly::exception_wrapper cancellation_{folly::FutureCancellation()};
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::RunCase<bench::Folly>); }
