// Not public. A due timer on its way through the user's executor.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_JOB_H_
#define TIMER_THREAD_INTERNAL_ENGINE_JOB_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/engine/runner.h"

namespace timer_thread::internal {

// A job holds a claim and not the callable. That is why Cancel, Reschedule and Stop still win until
// it starts. It is packed into a pointer and an id, so that on a 64-bit target a Callback holds it
// without an allocation.
class Job {
 public:
  Job(CoreRef core, Claim claim)
      : core_plus_version_(reinterpret_cast<std::byte*>(core.release()) + claim.version),
        id_(claim.id) {}
  Job(Job&& other) noexcept
      : core_plus_version_(std::exchange(other.core_plus_version_, nullptr)), id_(other.id_) {}
  Job& operator=(Job&&) = delete;

  ~Job() {
    const Claim claim = GetClaim();
    const CoreRef core = TakeCore();
    if (core != nullptr && !core->closed()) Discard(*core, claim);
  }

  void operator()() {
    const Claim claim = GetClaim();
    const CoreRef core = TakeCore();
    if (core != nullptr) RunOutsidePass(*core, claim);
  }

 private:
  uint32_t version() const {
    return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(core_plus_version_) % alignof(Core));
  }
  Claim GetClaim() const { return {id_, version()}; }
  CoreRef TakeCore() {
    const uint32_t offset = version();
    return CoreRef(reinterpret_cast<Core*>(std::exchange(core_plus_version_, nullptr) - offset));
  }

  std::byte* core_plus_version_;  // Owns a reference to the core.
  TimerId id_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_JOB_H_
