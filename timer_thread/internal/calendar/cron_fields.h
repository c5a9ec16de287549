// Not public. Parses the five fields of a cron expression.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_CRON_FIELDS_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_CRON_FIELDS_H_

#include <array>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "timer_thread/internal/calendar/calendar_rule.h"

namespace timer_thread::internal::cron {

// The minute, hour, day of month, month and day of week.
using Fields = std::array<absl::string_view, 5>;

// A rule that matches some day, or InvalidArgument with the field and the cause.
absl::StatusOr<CalendarRule> ParseFields(const Fields& fields);

// The user's text for an error message: quoted, cut short, and safe to write to a log.
std::string Quoted(absl::string_view text);

}  // namespace timer_thread::internal::cron

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_CRON_FIELDS_H_
