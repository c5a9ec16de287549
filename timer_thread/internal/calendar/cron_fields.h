// Not public. Reads the five fields of a cron expression.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_CRON_FIELDS_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_CRON_FIELDS_H_

#include <array>
#include <optional>

#include "absl/strings/string_view.h"
#include "timer_thread/internal/calendar/calendar_rule.h"
#include "timer_thread/internal/calendar/cron_fault.h"

namespace timer_thread::internal::cron {

// The minute, hour, day of month, month and day of week.
using Fields = std::array<absl::string_view, 5>;

// If there is no fault, `rule` is set, and has a match.
std::optional<Fault> ReadFields(const Fields& fields, CalendarRule& rule);

// Only digits, and at least one.
bool IsNumber(absl::string_view text);

}  // namespace timer_thread::internal::cron

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_CRON_FIELDS_H_
