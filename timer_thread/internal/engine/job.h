// Not public. A due timer on its way through the user's executor.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_JOB_H_
#define TIMER_THREAD_INTERNAL_ENGINE_JOB_H_

#include <cstdint>
#include <utility>

#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

// Two words, so that a Callback holds it without an allocation. It holds a ticket and not the
// callable, which is why Cancel, Reschedule and Stop still win until the job starts.
class Job {
 public:
  Job(CoreRef core, uint64_t ticket) : core_(std::move(core)), ticket_(ticket) {}
  Job(Job&&) noexcept = default;
  Job& operator=(Job&&) = delete;

  ~Job() {
    if (core_ != nullptr && !core_->closed()) core_->Discard(ticket_);
  }

  void operator()() {
    const CoreRef core = std::move(core_);
    if (core == nullptr || core->closed()) return;
    Nanos now = core->Now();
    core->Run(ticket_, now);
  }

 private:
  CoreRef core_;
  uint64_t ticket_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_JOB_H_
