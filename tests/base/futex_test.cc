// The futex of the platform layer.

#include <poll.h>
#include <pthread.h>

#include <csignal>

#include "tests/support/support.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {
namespace {

void SleepWhile(const Atomic<uint32_t>& word, uint32_t value, Nanos deadline = kNever) {
  while (word.load() == value) FutexWait(word, value, deadline);
}

TEST(FutexTest, ReturnsAtOnceForAChangedWordOrAPastDeadline) {
  const Atomic<uint32_t> word{1};
  Latch returned;
  std::thread sleeper([&] {
    FutexWait(word, 0, kNever);
    for (const Nanos past : {kLongAgo, -kSecond * ((Nanos{1} << 31) + 9), Nanos{-1}, Nanos{0}}) {
      FutexWait(word, 1, past);
    }
    returned.CountDown();
  });
  returned.Wait();
  sleeper.join();
}

// A time that the system cannot read makes each call fail at once, and its caller spin.
TEST(FutexTest, SleepsInsteadOfSpinning) {
  for (const Nanos ahead : {kSecond + kSecond / 3, kSecond << 31, kSecond << 32, kNever}) {
    Atomic<uint32_t> word{0};
    const Nanos start = MonotonicNow();
    const Nanos deadline = Add(start, ahead);
    std::thread waker([&] {
      Linger();
      word.store(1);
      FutexWakeOne(&word);
    });
    Nanos returns = 0;
    for (; word.load() == 0 && MonotonicNow() < deadline; ++returns) FutexWait(word, 0, deadline);
    EXPECT_LE(returns, 2 + (MonotonicNow() - start) / kSecond) << ahead;
    waker.join();
  }
}

TEST(FutexTest, LosesNoWakeUp) {
  constexpr uint32_t kThreads = 3;
  constexpr auto kTurns = kThreads * static_cast<uint32_t>(Scaled(2000));
  Atomic<uint32_t> turn{0};
  RunThreads(kThreads, [&](int thread) {
    for (auto mine = static_cast<uint32_t>(thread); mine < kTurns; mine += kThreads) {
      for (uint32_t seen = 0; (seen = turn.load()) != mine;) FutexWait(turn, seen, kNever);
      turn.store(mine + 1, std::memory_order_release);
      FutexWakeAll(&turn);
    }
  });
  EXPECT_EQ(turn.load(), kTurns);
}

std::atomic<bool> frozen{false};
std::atomic<bool> thaw{false};

void Freeze(int /*signal*/) {
  frozen = true;
  while (!thaw) poll(nullptr, 0, 1);
  frozen = false;
}

TEST(FutexTest, AFrozenWakerHoldsUpNeitherATimeoutNorAnotherWaker) {
  const auto previous = std::signal(SIGUSR1, Freeze);
  Atomic<uint32_t> word{0};
  std::atomic<bool> done{false};
  std::atomic<uint32_t> answered{0};
  std::atomic<int> timeouts{0};
  std::atomic<bool> waking{false};
  std::thread waker([&] {
    waking = true;
    while (!done) FutexWakeAll(&word);
  });
  std::thread sleeper([&] {
    for (uint32_t value = 0; !done; answered = ++value) SleepWhile(word, value);
  });
  std::thread napper([&] {
    for (; !done; ++timeouts) FutexWait(word, word.load(), MonotonicNow() + kMillisecond / 10);
  });

  // While a thread starts, it may hold a lock of the allocator, which the other two need.
  Await([&] { return waking.load(); });
  for (uint32_t round = 1; round <= 40; ++round) {
    thaw = false;
    pthread_kill(waker.native_handle(), SIGUSR1);
    Await([] { return frozen.load(); });
    Await([&, before = timeouts.load()] { return timeouts > before + 1; });
    word.store(round);
    FutexWakeAll(&word);
    Await([&] { return answered == round; });
    thaw = true;
    Await([] { return !frozen; });
  }

  done = true;
  word.fetch_add(1);
  FutexWakeAll(&word);
  for (std::thread* thread : {&waker, &sleeper, &napper}) thread->join();
  std::signal(SIGUSR1, previous);
  EXPECT_GE(answered, 40U);
}

}  // namespace
}  // namespace timer_thread::internal
