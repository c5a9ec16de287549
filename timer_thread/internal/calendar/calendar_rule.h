// Not public. The readings of a clock on the wall at which a Recurrence occurs. It knows no zones.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_CALENDAR_RULE_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_CALENDAR_RULE_H_

#include <cstdint>

#include "absl/time/civil_time.h"

namespace timer_thread::internal {

// Each set has bit n for the value n. The default is midnight of every day.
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
  uint64_t weekdays = ~uint64_t{0};  // Of NthWeekday.
  uint32_t hours = 1;
  uint32_t days = ~uint32_t{1};
  uint16_t months = 0x1FFE;
  uint8_t second = 0;

  // One of `days` that a month lacks stands for its last day.
  bool clamps_days = false;

  // A day must be in `days` or in `weekdays`, and need not be in both.
  bool either_day = false;

  // It occurs whenever the clock shows a match: twice in an hour that is repeated, and not in one
  // that is skipped. Otherwise each match occurs once.
  bool follows_clock = false;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_CALENDAR_RULE_H_
