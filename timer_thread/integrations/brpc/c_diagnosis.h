// Not public. A scheduler's Stats in the form of c_api.h, which the brpc header also gives out.

#ifndef TIMER_THREAD_INTEGRATIONS_BRPC_C_DIAGNOSIS_H_
#define TIMER_THREAD_INTEGRATIONS_BRPC_C_DIAGNOSIS_H_

#include "timer_thread/internal/stats/recorder.h"
#include "timer_thread/scheduler.h"

struct tt_diagnosis;

namespace timer_thread::internal {

// All zero for a null scheduler. Defined in c_api.cc.
tt_diagnosis Diagnose(const Scheduler* timers, Recorder::Naming naming);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTEGRATIONS_BRPC_C_DIAGNOSIS_H_
