// Not public. Finds the five fields among the words of a cron expression, or what else they are.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_CRON_WORDS_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_CRON_WORDS_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "timer_thread/internal/calendar/calendar_rule.h"
#include "timer_thread/internal/calendar/cron_fault.h"

namespace timer_thread::internal::cron {

inline constexpr absl::string_view kQuotes = "\"'`";

// `text` is what follows the zone: five fields, or a nickname. If there is no fault, `rule` is set,
// and has a match.
std::optional<Fault> ReadWords(absl::string_view text, CalendarRule& rule);

}  // namespace timer_thread::internal::cron

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_CRON_WORDS_H_
