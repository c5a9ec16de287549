// IdleTracker: reports the connections that have been silent for a limit, with one timer for all.
//
//   auto idle = IdleTracker::Create(timers, 60s, 1s, [](uint64_t key) { Kick(key); }).value();
//   const IdleTracker::Handle handle = idle->Add(key).value();
//   idle->Touch(handle);   // On each packet.
//   idle->Remove(handle);  // When the peer hangs up.
//
// Every method is thread-safe, and may be called from the callback.
//
// Time. A connection is reported never before `limit`, less any spread, has passed since Add or
// Touch was last called for it, and at most one `tick` after the limit. The scheduler's lateness
// adds to that twice: a call reads no clock, so the silence counts from when the next tick has run,
// even if a stall holds that up; and the report is a timer too.
//
// Stalls. A tick that runs late by more than a quarter of the limit, and by more than a tick, ends
// a stall. Our own stall is not the peer's silence, so a tracker from Create does not count the
// time since the tick before. But at least a quarter of the limit counts from the end of one stall
// to the end of the next, so a silent peer goes by the end of the fifth. A repeating tracker counts
// all time, as the peer that waits for its ping does, and reports a connection once for a stall.
//
// The lateness that the scheduler's options ask for, such as ThreadOptions::slack, is no part of a
// stall.
//
// Threads. A thread that is suspended inside a method delays this tracker's reports, and nothing
// else of the scheduler's. Add, RemoveAndWait and the destructor may wait for it, in a callback
// too; the other methods never wait.
//
// Cost. Each connection takes about 32 bytes, and there may be a billion. Once a tracker has held
// 4 MB, it gives back each page of 128 connections that has been empty for 10 to 20 s. The timer
// exists only while there is a connection or such memory. A tick looks at a share of the present
// connections (about 2 * tick / limit, and a quarter at most), and at those that were silent for
// half the limit and are now due. With a spread, the share is tick / spread. It lets other timers
// run after at most 1,024.
//
// Once the scheduler has stopped, Add is refused and no report starts. A forked child's copy
// refuses Add, and Remove finds nothing. A callback that forks must not return in the child.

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
  // Names a connection until the tracker forgets it, and never another. Handle{} names none. Any
  // value is safe to pass; one from another tracker is very unlikely to name a connection.
  enum class Handle : uint64_t {};

  // The callback, which gets the key of a silent connection. It is called from a callback of the
  // scheduler, under no lock, and calls never overlap. This type converts implicitly from anything
  // that converts to absl::AnyInvocable<void(uint64_t key)>, and keeps its name for Stats.
  using AnyOnIdle = internal::Labelled<uint64_t>;

  static constexpr int64_t kMaxTicksPerLimit = 100'000;

  // A tracker that reports a connection once, having just forgotten it.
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
  // tracker takes its connections in turn, once in each `spread`, and so reports about
  // size() * tick / spread in a tick at most, except after a stall.
  //
  // `spread` is zero, or from `tick` to `limit`. Half the limit costs no more than none.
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

  // True: the silence starts anew. False: the connection was removed, or expiry won, and its only
  // report has been made or is under way. Takes no lock, allocates nothing and reads no clock; it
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

  explicit IdleTracker(State& state) : state_(state) {}

  State& state_;
};

std::ostream& operator<<(std::ostream& out, IdleTracker::Handle handle);

}  // namespace timer_thread

#endif  // TIMER_THREAD_IDLE_TRACKER_H_
