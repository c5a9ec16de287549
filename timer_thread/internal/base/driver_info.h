// Not public. Tells an integration, which is given only a Scheduler&, what drives that scheduler.
//
// It is stored in the Scheduler itself. A static table would exist once in each shared object that
// hides its symbols, and dynamic_cast would need RTTI.

#ifndef TIMER_THREAD_INTERNAL_BASE_DRIVER_INFO_H_
#define TIMER_THREAD_INTERNAL_BASE_DRIVER_INFO_H_

namespace timer_thread::internal {

// Written before the scheduler is handed to its user, and constant from then on.
struct DriverInfo {
  enum class Kind { kThread, kPollable, kManual, kStandaloneAsio, kBoostAsio };

  template <class Scheduler>
  static auto& Of(Scheduler& scheduler) {
    return scheduler.driver_info_;
  }

  Kind kind = Kind::kThread;
  void* state = nullptr;  // Owned by the integration that `kind` names.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_DRIVER_INFO_H_
