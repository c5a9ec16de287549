// Not public. The civil times at which a Recurrence occurs. It knows nothing of time zones.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_CALENDAR_RULE_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_CALENDAR_RULE_H_

#include <cstdint>

#include "absl/time/civil_time.h"

namespace timer_thread::internal {

// Each field is a bit set, with bit n for the value n. The default is midnight of every day.
struct CalendarRule {
  // `weekday` is from 0, Sunday, to 6. `nth` is from 1 to 5, or kLast.
  static constexpr int kLast = 6;
  static constexpr uint64_t NthWeekday(int weekday, int nth) {
    return uint64_t{1} << (7 * (nth - 1) + weekday);
  }
  static constexpr uint64_t EveryWeekday(int weekday) {
    uint64_t set = 0;
    for (int nth = 1; nth < kLast; ++nth) set |= NthWeekday(weekday, nth);
    return set;
  }

  // False if no month of any year has a day that matches.
  bool HasADay() const;

  // The first match in the minute `from` or later. Requires HasADay.
  absl::CivilSecond FirstFrom(absl::CivilMinute from) const;

  uint64_t minutes = 1;
  uint64_t weekdays = ~uint64_t{0};  // A union of NthWeekday.
  uint32_t hours = 1;
  uint32_t days = ~uint32_t{1};
  uint16_t months = 0x1FFE;
  uint8_t second = 0;

  // If true, a member of `days` that a month is too short for matches that month's last day.
  bool clamps_days = false;

  // If true, a day matches if it is in `days` or in `weekdays`. Otherwise it must be in both.
  bool either_day = false;

  // If true, the rule occurs whenever the clock shows a match: twice in an hour that is repeated,
  // and not in one that is skipped. Otherwise each match occurs once.
  bool follows_clock = false;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_CALENDAR_RULE_H_
