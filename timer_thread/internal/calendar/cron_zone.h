// Not public. Finds the time zone that a cron expression names.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_CRON_ZONE_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_CRON_ZONE_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "timer_thread/internal/calendar/cron_fault.h"

namespace timer_thread::internal::cron {

// Sets `zone` if there is no fault. Whatever `name` is, it looks only in the time zone database.
std::optional<Fault> ReadZone(absl::string_view name, absl::TimeZone& zone);

}  // namespace timer_thread::internal::cron

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_CRON_ZONE_H_
