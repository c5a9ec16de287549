// Not public. How timers fire when the queue cannot get memory.
//
// The tasks are the truth, and the queue only an index of them. So the driver throws it away, and
// for a second runs due timers straight from their blocks, in no order. Nothing here allocates.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_SHORTAGE_H_
#define TIMER_THREAD_INTERNAL_ENGINE_SHORTAGE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

// How long the driver does without a queue before it makes a new one.
inline constexpr Nanos kShortage = kSecond;

// Makes every timer wait in its block again. That also restores the marks that an interrupted drain
// had reset.
void TakeBackEntries(Core& core);

// Passes `fire` a ticket for each timer that is due at `now`, for as long as `may_go_on`.
void FireFromBlocks(Core& core, Nanos now, absl::FunctionRef<bool()> may_go_on,
                    absl::FunctionRef<void(uint64_t ticket)> fire);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_SHORTAGE_H_
