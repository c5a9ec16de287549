// Not public. Parses the syntax that Recurrence::Cron describes.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_CRON_PARSER_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_CRON_PARSER_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "timer_thread/internal/calendar/calendar_rule.h"

namespace timer_thread::internal {

// A rule that matches some day, or InvalidArgument. Changes `zone` if the expression names one.
absl::StatusOr<CalendarRule> ParseCron(absl::string_view expression, absl::TimeZone& zone);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_CRON_PARSER_H_
