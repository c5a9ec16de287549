// Not public. The wake-up protocol between producers and the driver.
//
// Three kinds of word each hold a time that producers only ever lower: for each block of tasks, the
// earliest deadline that the driver has not drained; the same for each segment of blocks (both in
// pool.h); and the alarm, the time by which the driver will look again. Producers work upwards and
// the driver downwards. Every step is sequentially consistent.
//
//   A producer, for deadline d              The driver
//   P1  store the task as Armed             D1  alarm = awake
//   P2  lower the block's word to d         D2  reset the word of a segment that is nearly due
//   P3  lower the segment's word to d       D3  reset the word of each such block in it
//   P4  lower the alarm to d,               D4  queue its tasks, or lower the words again
//       and Notify if that changed it       D5  alarm = the plan
//                                           D6  read the segments' words, lower the alarm to them
//                                           D7  sleep until the alarm or a Notify
//
// No timer is lost. At each level one side writes and then reads, and the other does the reverse,
// so at least one sees the other. If P2 comes before D3, D4 finds the task; if after, the block's
// word keeps d. P3 and D2 do the same for the segment. If P4 comes before D5, then P3 came before
// D6, and the driver sees d; if after, P4 sees the plan, and notifies when d is earlier.
//
// A producer checks all three words, even when a lower one needed no change: the thread that
// lowered it may have been preempted on its way up. Nearly always this costs three loads, and the
// driver never needs a bucket's mutex. One wait remains: a producer that is preempted between P4
// and Notify delays later timers as well as its own.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_ALARM_H_
#define TIMER_THREAD_INTERNAL_ENGINE_ALARM_H_

#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

// Lowers `word` to at most `time`, and returns what it held before.
inline Nanos Lower(Atomic<Nanos>& word, Nanos time) {
  Nanos seen = word.load();
  while (time < seen && !word.compare_exchange_strong(seen, time)) {
  }
  return seen;
}

// This base class serves a driver that never sleeps.
class Alarm {
 public:
  // Earlier than any deadline, so that no producer lowers it.
  static constexpr Nanos kAwake = kNan;

  // `grain` is a power of two: see MarkFor.
  explicit Alarm(Nanos grain = 1) : grain_(grain) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  virtual ~Alarm() = default;

  Nanos time() const { return time_.load(); }
  void Set(Nanos time) { time_.store(time); }

  // What to lower the words to for `deadline`. Rounding down spares a series of falling deadlines
  // two CASes each. It suits a driver that looks at a mark well ahead anyway.
  Nanos MarkFor(Nanos deadline) const {
    return deadline > 0 && deadline != kNever ? deadline & -grain_ : deadline;
  }

  // True if the alarm is now earlier than it was.
  bool LowerTo(Nanos time) { return time < Lower(time_, time); }

  // Makes the driver heed the present value of time(). Called under no lock, by any thread.
  virtual void Notify() {}

 private:
  const Nanos grain_;
  alignas(64) Atomic<Nanos> time_{kAwake};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ALARM_H_
