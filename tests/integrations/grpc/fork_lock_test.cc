#include "timer_thread/integrations/grpc/fork_lock.h"

#include <thread>

#include "tests/support/features.h"

namespace timer_thread {
namespace {

using internal::ForkLock;

// Otherwise a timer thread that is descheduled there would block its spare threads.
TEST(ForkLockTest, AThreadThatStallsInsideBlocksNoOther) {
  Gate gate;
  std::thread stalled([&] { ForkLock::Run([&] { gate.Pass(); }); });
  gate.entered.Wait();
  ForkLock::Run([&] { EXPECT_FALSE(gate.passed); });
  gate.open.CountDown();
  stalled.join();
}

TEST(ForkLockTest, AForkWaitsForTheThreadInsideAndTheChildCanEnter) {
  Gate gate;
  std::thread inside([&] { ForkLock::Run([&] { gate.Pass(); }); });
  gate.entered.Wait();
  ExpectWaitsFor(gate, [&] {
    EXPECT_TRUE(HoldsInForkedChild([&] {
      bool passed = false;
      ForkLock::Run([&] { passed = gate.passed; });
      return passed;
    }));
  });
  inside.join();
}

}  // namespace
}  // namespace timer_thread
