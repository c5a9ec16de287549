#include "timer_thread/internal/calendar/calendar_rule.h"

#include <optional>

#include "absl/numeric/bits.h"

namespace timer_thread::internal {
namespace {

std::optional<int> LeastMemberFrom(uint64_t set, int from) {
  const uint64_t rest = set >> from;
  if (rest == 0) return std::nullopt;
  return from + absl::countr_zero(rest);
}

// The first day of `month` that matches, from the day `from` on.
std::optional<int> FirstDayFrom(const CalendarRule& rule, absl::CivilMonth month, int from) {
  if ((rule.months >> month.month() & 1) == 0) return std::nullopt;
  const int length = (absl::CivilDay(month + 1) - 1).day();
  const int first_weekday = (static_cast<int>(absl::GetWeekday(month)) + 1) % 7;
  for (int day = from; day <= length; ++day) {
    const uint32_t from_here = rule.days >> day;
    const bool by_number = day == length && rule.clamps_days ? from_here != 0 : from_here % 2 != 0;

    const int weekday = (first_weekday + day - 1) % 7;
    uint64_t names = CalendarRule::NthWeekday(weekday, (day + 6) / 7);
    if (day + 7 > length) names |= CalendarRule::NthWeekday(weekday, CalendarRule::kLast);
    const bool by_weekday = (rule.weekdays & names) != 0;

    if (rule.either_day ? by_number || by_weekday : by_number && by_weekday) return day;
  }
  return std::nullopt;
}

}  // namespace

bool CalendarRule::HasADay() const {
  // In these 28 years each month starts on each weekday, and so does a February of 29 days.
  for (absl::CivilMonth month(2001); month.year() <= 2028; ++month) {
    if (FirstDayFrom(*this, month, 1)) return true;
  }
  return false;
}

absl::CivilSecond CalendarRule::FirstFrom(absl::CivilMinute from) const {
  // Each turn returns, or moves on to the start of a later month, day or hour.
  for (;;) {
    const absl::CivilMonth month(from);
    const std::optional<int> day = FirstDayFrom(*this, month, from.day());
    if (!day) {
      from = month + 1;
      continue;
    }
    if (*day != from.day()) from = absl::CivilDay(month) + (*day - 1);

    const std::optional<int> hour = LeastMemberFrom(hours, from.hour());
    if (!hour) {
      from = absl::CivilDay(from) + 1;
      continue;
    }
    if (*hour != from.hour()) from = absl::CivilHour(from) + (*hour - from.hour());

    if (const std::optional<int> minute = LeastMemberFrom(minutes, from.minute())) {
      return absl::CivilSecond(from + (*minute - from.minute())) + second;
    }
    from = absl::CivilHour(from) + 1;
  }
}

}  // namespace timer_thread::internal
