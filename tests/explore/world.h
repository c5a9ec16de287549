// The modelled machine: threads, futexes and a clock, all on one real thread.
//
// One thread runs at a time, and can lose its turn only at a Step: before an atomic operation, a
// futex call or a reading of the clock. The clock stands still while any thread can run, unless one
// of them moves it; when none can, it leaps to the earliest time that one sleeps until.
//
// With `freezing`, one racer may also be frozen at a Step. It stays so until all the others have
// ended and the Monitor has seen their timers fire. Then it thaws, and must do no harm that late.

#ifndef TESTS_EXPLORE_WORLD_H_
#define TESTS_EXPLORE_WORLD_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "absl/functional/function_ref.h"
#include "tests/explore/check.h"
#include "tests/explore/memory.h"
#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/thread_state.h"

namespace timer_thread::explore {

class Search;
using internal::kNever;
using internal::Nanos;

inline constexpr Nanos kStart = internal::kSecond;

// For the explorer.

// Runs `scenario` as thread 0 until all threads have ended, and returns the last fingerprint; or
// nothing, if `search` found the rest covered. Fails on a deadlock, a livelock or a leak.
std::optional<uint64_t> Execute(void (*scenario)(), Search& search);

// Prints each step.
inline bool tracing = false;

inline bool freezing = false;

// For scenarios.

// Runs each racer on a thread of its own, and returns when they have ended and no other thread can
// run. Schedules differ only in here: elsewhere, a thread keeps its turn until it blocks.
//
// If a racer was frozen, much time has passed and the rest of the scenario would be wrong. The
// Monitor makes the checks instead, and Race ends the scenario with an exception.
void Race(std::initializer_list<absl::FunctionRef<void()>> racers);

// A number below `count`. The search tries each.
uint32_t Pick(uint32_t count);

// Raises the clock while other threads run, as if the caller or they had been slow.
void MoveClockTo(Nanos time, Site site = Site::Here());
void SleepUntil(Nanos time, Site site = Site::Here());

// For thread 0: sleeps, and then lets the others run until none can.
void RunUntil(Nanos time);

// From now on, any allocation during a race may fail.
void AllowAllocationFailures();

// From now on, the thread that is frozen may also be one that the library has started.
void AllowFreezingDrivers();

class Monitor {
 public:
  // No thread can run. The first of the library's threads to wake does so at `driver_wakes_at`.
  virtual void OnIdle(Nanos driver_wakes_at) = 0;

  // These two run on thread 0.
  virtual void WhileFrozen() = 0;
  virtual void AfterThaw() = 0;

 protected:
  ~Monitor() = default;
};
void SetMonitor(Monitor* monitor);

// While it exists, the contract lets the calling thread wait for a frozen one.
class MayWait {
 public:
  explicit MayWait(bool allowed = true);
  MayWait(const MayWait&) = delete;
  MayWait& operator=(const MayWait&) = delete;
  ~MayWait();

 private:
  const bool allowed_;
};

// These are not steps.
size_t CurrentThread();
bool IsDriver(std::optional<size_t> thread);  // True for one from StartThread.
std::optional<size_t> FrozenThread();
View& CurrentView();
Nanos PeekClock();
bool PagesWereKept();  // The system has refused to take some back.

// For the platform.

// Another thread may run first. Returns the view of the caller.
View& Step(Site site);

void PrintStep(const char* action, uint64_t value);
inline uint64_t Trace(const char* action, uint64_t value) {
  if (tracing) PrintStep(action, value);
  return value;
}

Nanos ReadClock(Site site);
void Wait(Word word, uint64_t expected, Nanos deadline, Site site);
void WakeOne(const void* address, Site site);
void WakeAll(const void* address, Site site);

// For a system call that has taken its Step: no thread runs between that and this.
void WakeAllAtOnce(const void* address);

// Turns the range to zero from its start, with a step for each atomic object. Or the system
// refuses, and the result is false.
bool ZeroPages(void* first, void* last, Site site);

void Destroy(Word word);

// One turn of a spin loop. Once a whole turn has seen no new write, the next would go the same way,
// so the caller blocks until another thread writes. With a `deadline`, the loop reads the clock: it
// also goes on when that moves, and moves it there if nothing else does.
void Spin(Nanos deadline, Site site);

internal::ThreadState& CurrentThreadState();
size_t StartThread(void* (*body)(void*), void* argument);
void JoinThread(size_t thread, Site site);

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_WORLD_H_
