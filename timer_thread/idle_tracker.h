// IdleTracker: reports the connections that have been silent for a limit, with one timer for all.
//
//   auto idle = IdleTracker::Create(timers, 60s, 1s, [](uint64_t key) { Kick(key); }).value();
//   const IdleTracker::Handle handle = idle->Add(key).value();
//   idle->Touch(handle);   // On each packet.
//   idle->Remove(handle);  // When the peer hangs up.
//
// Every method is thread-safe, and may be called from the callback.
//
// Time. A connection is reported once, never before `limit` has passed since Add or Touch was last
// called for it, and at most one `tick` later, plus the scheduler's own lateness. A touch reads no
// clock, so it counts from the next tick that runs: if the scheduler stalls, or its executor
// discards that tick, the silence is counted from when it resumes.
//
// Cost. Each connection takes about 32 bytes; memory follows their peak number, which is at most
// a billion. The timer exists only while there is a connection. A tick looks at a share of the
// connections (about 2 * tick / limit, and a quarter at most), and at those that were silent for
// half the limit and are now due. It lets other timers run after every 1,024.
//
// Once the scheduler has stopped, Add is refused and no report starts. A forked child's copy
// refuses Add, and Remove finds nothing. A callback that forks must not return in the child.

#ifndef TIMER_THREAD_IDLE_TRACKER_H_
#define TIMER_THREAD_IDLE_TRACKER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "timer_thread/scheduler.h"

namespace timer_thread {

class IdleTracker {
 public:
  // Names a connection until it is removed or reported, and never another. Handle{} names none. Any
  // value is safe to pass; one from another tracker is very unlikely to name a connection.
  enum class Handle : uint64_t {};

  // Gets the key of a connection that the tracker has just forgotten. Calls come from a callback of
  // the scheduler, one at a time and under no lock.
  using OnIdle = absl::AnyInvocable<void(uint64_t key)>;

  static constexpr int64_t kMaxTicksPerLimit = 100'000;

  // `limit` is positive and finite, and from 1 to kMaxTicksPerLimit times `tick`. InvalidArgument
  // names a bad argument. The scheduler must outlive the tracker.
  static absl::StatusOr<std::unique_ptr<IdleTracker>> Create(Scheduler& scheduler, Delay limit,
                                                             Delay tick, OnIdle on_idle);

  IdleTracker(const IdleTracker&) = delete;
  IdleTracker& operator=(const IdleTracker&) = delete;

  // Reports nothing more, and waits for a report in progress on another thread. The callback may
  // destroy its tracker.
  ~IdleTracker();

  // Tracks a connection, which counts as touched. `key` is only for the callback: a descriptor, an
  // id or an address. An error is ResourceExhausted, or the scheduler's refusal of the timer.
  absl::StatusOr<Handle> Add(uint64_t key);

  // True: the silence starts anew. False: the connection was removed, or expiry won, and its report
  // has been made or is under way. Takes no lock, allocates nothing and reads no clock; it writes
  // only on a connection's first touch in a tick.
  bool Touch(Handle handle);

  // kCancelled: the connection will not be reported. kRunning: its report is under way. kNotFound:
  // it was removed, or its report is over. Never waits for the callback.
  CancelResult Remove(Handle handle);

  // Returns Remove's result once that report is over, so that what the key refers to can be freed.
  // From the callback it does not wait. It deadlocks if the callback waits for the caller.
  CancelResult RemoveAndWait(Handle handle);

  // The number of connections, and all the memory that the tracker holds. 0 in a forked child.
  size_t size() const;
  size_t memory_bytes() const;

 private:
  class State;

  IdleTracker(Scheduler& scheduler, Delay limit, Delay tick, OnIdle on_idle);

  State& state_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_IDLE_TRACKER_H_
