// Not public. Reads the syntax that Recurrence::Cron describes.

#ifndef TIMER_THREAD_INTERNAL_ADDONS_CRON_PARSER_H_
#define TIMER_THREAD_INTERNAL_ADDONS_CRON_PARSER_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "timer_thread/internal/addons/calendar_rule.h"

namespace timer_thread::internal {

// A rule that has a match, or InvalidArgument.
absl::StatusOr<CalendarRule> ParseCron(absl::string_view expression);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ADDONS_CRON_PARSER_H_
