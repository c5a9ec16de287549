// Not public. The clock of a driver that runs on virtual time.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_TIMELINE_H_
#define TIMER_THREAD_INTERNAL_ENGINE_TIMELINE_H_

#include <cstdint>

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::internal {

// Any thread may call it.
class Timeline {
 public:
  Timeline() = default;
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  virtual ~Timeline() = default;

  virtual Nanos Now() const = 0;

  // For a timer that is being scheduled or moved. Of two timers with the same deadline, the one
  // with the lower number runs first.
  virtual uint64_t NextSequenceNumber() = 0;

  // A periodic timer has been armed for a tick that is already due.
  virtual void OnCatchUp() = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_TIMELINE_H_
