// IdleTracker: reports the connections that have been silent for a limit, with one timer for all.
//
//   auto idle = IdleTracker::Create(timers, 60s, 1s, [](uint64_t key) { Kick(key); }).value();
//   const IdleTracker::Handle handle = idle->Add(key).value();
//   idle->Touch(handle);   // On each packet.
//   idle->Remove(handle);  // When the peer hangs up.
//
// Every method is thread-safe, and may be called from the callback.
//
// Time. A connection is never reported before `limit` (less any spread) has passed since the last
// Add or Touch, and it is reported at most one `tick` after the limit. The scheduler's lateness
// adds to that twice. First, Touch reads no clock, so the silence counts from when the next tick
// runs, however late that is. Second, the report is made by a timer too.
//
// Stalls. A stall is a tick that runs late by more than a quarter of the limit and by more than a
// tick. Lateness that the scheduler's options ask for, such as ThreadOptions::slack, is left out.
//
//   - A tracker from Create does not count a stall, from the tick before it, as silence: the peer
//     may have sent data that this process could not read. But at least a quarter of the limit
//     counts between the ends of two stalls, so a silent peer is reported by the end of the fifth.
//   - A repeating tracker counts all time, as does a peer that waits for its ping. It reports a
//     connection once for a whole stall.
//
// Threads. A thread that is suspended inside a method delays this tracker's reports, and no other
// timer. Add, RemoveAndWait and the destructor may wait for that thread, also when a callback calls
// them. The other methods never wait.
//
// Memory. Each connection takes about 32 bytes, and there may be a billion. A tracker that holds
// 4 MB or more gives back each page of 128 connections that has been empty for 10 to 20 s. Its
// timer exists only while it has a connection or that much memory.
//
// CPU. Each tick looks at the connections that are due and were silent for half the limit, and at
// a share of all connections: about 2 * tick / limit, and a quarter at most. With a spread the
// share is tick / spread, and it also looks at each new connection once. Other timers get a turn
// after at most 1,024 connections.
//
// Once the scheduler has stopped, Add is refused and no report starts. In a forked child Add is
// refused and Remove finds nothing. A callback that forks must not return in the child.

#ifndef TIMER_THREAD_IDLE_TRACKER_H_
#define TIMER_THREAD_IDLE_TRACKER_H_

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>

#include "absl/status/statusor.h"
#include "timer_thread/internal/base/labelled.h"
#include "timer_thread/scheduler.h"

namespace timer_thread {

class IdleTracker {
 public:
  // Names one connection, and is never reused. Handle{} names none. Any value
  // is safe to pass; one from another tracker is very unlikely to name a connection.
  enum class Handle : uint64_t {};

  // The callback, which gets the key of a silent connection. It is called from a callback of the
  // scheduler, under no lock, and calls never overlap. This type converts implicitly from anything
  // that converts to absl::AnyInvocable<void(uint64_t key)>, and keeps its name for Stats.
  using AnyOnIdle = internal::Labelled<uint64_t>;

  static constexpr int64_t kMaxTicksPerLimit = 100'000;

  // A tracker that reports a connection once, and stops tracking it just before that report.
  //
  // `limit` is positive and finite, and from 1 to kMaxTicksPerLimit times `tick`. InvalidArgument
  // names a bad argument. The scheduler must outlive the tracker.
  static absl::StatusOr<std::unique_ptr<IdleTracker>> Create(Scheduler& scheduler, Delay limit,
                                                             Delay tick, AnyOnIdle on_idle);

  // The same, but it keeps a connection until Remove, and reports it again after each further limit
  // of silence: a report counts as a touch. For keep-alive pings.
  static absl::StatusOr<std::unique_ptr<IdleTracker>> CreateRepeating(Scheduler& scheduler,
                                                                      Delay limit, Delay tick,
                                                                      AnyOnIdle on_idle);

  // As CreateRepeating, but connections that fall silent together are not reported together: each
  // report may come up to `spread` before the limit, and comes no later than it would without. The
  // tracker visits its connections in turn, once in each `spread`. So, except after a stall, a tick
  // makes at most about n * tick / spread reports, where n is the peak of size() in the last two
  // spreads.
  //
  // `spread` is zero, or from `tick` to `limit`. Half the limit takes about as much CPU as no
  // spread. With more, new connections can hold up the visits to old ones, which may then come due
  // together.
  static absl::StatusOr<std::unique_ptr<IdleTracker>> CreateRepeatingWithSpread(
      Scheduler& scheduler, Delay limit, Delay tick, Delay spread, AnyOnIdle on_idle);

  IdleTracker(const IdleTracker&) = delete;
  IdleTracker& operator=(const IdleTracker&) = delete;

  // Reports nothing more, and waits for a report in progress on another thread. The callback may
  // destroy its tracker.
  ~IdleTracker();

  // Tracks a connection, which counts as touched. `key` is only for the callback: a descriptor, an
  // id or an address. An error is ResourceExhausted, or the scheduler's refusal of the timer.
  absl::StatusOr<Handle> Add(uint64_t key);

  // True: the silence starts anew. False: the connection was removed, or it has expired and its
  // only report is under way or over. Takes no lock, allocates nothing and reads no clock; it
  // writes only on a connection's first touch in a tick.
  bool Touch(Handle handle);

  // kCancelled: the connection will not be reported. kRunning: a report is under way, and is the
  // last. kNotFound: it was removed, or its only report is over.
  CancelResult Remove(Handle handle);

  // Returns Remove's result once that report is over, so that what the key refers to can be freed.
  // From the callback it does not wait. It deadlocks if the callback waits for the caller.
  CancelResult RemoveAndWait(Handle handle);

  // The number of connections, and the memory that the tracker keeps resident. 0 in a forked child.
  size_t size() const;
  size_t memory_bytes() const;

 private:
  class State;

  explicit IdleTracker(std::shared_ptr<State> state) : state_(std::move(state)) {}

  const std::shared_ptr<State> state_;  // Shared with the timer, as a report may destroy `this`.
};

std::ostream& operator<<(std::ostream& out, IdleTracker::Handle handle);

}  // namespace timer_thread

#endif  // TIMER_THREAD_IDLE_TRACKER_H_
