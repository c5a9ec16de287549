// How the main thread learns that a run is over: it finished, broke a rule, or stood still.

#ifndef TOOLS_STRESS_WATCHDOG_H_
#define TOOLS_STRESS_WATCHDOG_H_

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace timer_thread::stress {

struct Violation {
  std::string check;
  std::string detail;
};

class Watchdog {
 public:
  explicit Watchdog(double hang_seconds) : patience_(hang_seconds) {}

  // Says that the run has moved on, and what it waits for next. `activity` is a literal.
  void Beat(const char* activity) {
    activity_.store(activity, std::memory_order_relaxed);
    quiet_ticks_.store(0, std::memory_order_relaxed);
  }

  // Parks the caller, so that the report finds the state as it was.
  [[noreturn]] void Fail(std::string check, std::string detail) {
    End(Violation{std::move(check), std::move(detail)});
    for (;;) pause();
  }

  void Finish() { End(std::nullopt); }

  // Waits for one tick, and returns false once the run is over. A hang is counted in ticks and not
  // read off a clock, so time spent suspended or in a debugger is no hang.
  bool Tick() {
    constexpr std::chrono::milliseconds kTick(100);
    std::unique_lock lock(mutex_);
    if (ended_.wait_for(lock, kTick, [this] { return over_; })) return false;
    if (quiet_ticks_.fetch_add(1, std::memory_order_relaxed) * kTick < patience_) return true;
    over_ = true;
    violation_ = {"hang", std::string("no progress while ") + activity_.load()};
    return false;
  }

  // Once Tick has returned false.
  const std::optional<Violation>& violation() const { return violation_; }

 private:
  void End(std::optional<Violation> violation) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(over_, true)) violation_ = std::move(violation);
    ended_.notify_one();
  }

  const std::chrono::duration<double> patience_;
  std::atomic<const char*> activity_{"starting"};
  std::atomic<int> quiet_ticks_{0};

  std::mutex mutex_;
  std::condition_variable ended_;
  bool over_ = false;
  std::optional<Violation> violation_;
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_WATCHDOG_H_
