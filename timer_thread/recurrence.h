// Recurrence: times in a time zone that come daily, weekly, monthly or by a cron expression.
//
//   absl::TimeZone zone;
//   if (!absl::LoadTimeZone("America/New_York", &zone)) ...
//   const absl::StatusOr<Recurrence> nightly = Recurrence::Daily({2, 30}, zone);
//   const absl::StatusOr<Recurrence> office = Recurrence::Cron("*/15 9-17 * * mon-fri", zone);
//
// A time that daylight saving skips occurs when the gap ends. One that it repeats occurs only the
// first time. Only a cron expression with a wildcard hour differs.

#ifndef TIMER_THREAD_RECURRENCE_H_
#define TIMER_THREAD_RECURRENCE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "timer_thread/internal/addons/calendar_rule.h"
#include "timer_thread/internal/base/enum_output.h"

namespace timer_thread {

// What a monthly recurrence does in a month that does not have its day.
enum class ShortMonth { kLastDay, kSkip };

template <class = void>
std::ostream& operator<<(std::ostream& out, ShortMonth short_month) {
  return internal::PrintEnumerator(out, static_cast<int>(short_month), {"kLastDay", "kSkip"});
}

// An immutable value, cheap to copy.
class Recurrence {
 public:
  // From 00:00:00 to 23:59:59.
  struct TimeOfDay {
    int hour = 0, minute = 0, second = 0;
  };

  // InvalidArgument names the field that is out of range. `day` is from 1 to 31.
  static absl::StatusOr<Recurrence> Daily(TimeOfDay time, absl::TimeZone zone);
  static absl::StatusOr<Recurrence> Weekly(absl::Weekday weekday, TimeOfDay time,
                                           absl::TimeZone zone);
  static absl::StatusOr<Recurrence> Monthly(int day, TimeOfDay time, absl::TimeZone zone,
                                            ShortMonth short_month = ShortMonth::kLastDay);

  // The five fields of crontab(5): minute, hour, day of month, month and day of week. Each is a
  // list, with commas, of:
  //
  //   5  1-5  *       a value, a range, or all. 0 and 7 are Sunday; jan and mon are values too
  //   0-30/10  */15   every nth of a range
  //   L               as a day of month: the last
  //   fri#2  friL     as a day of week: the second, or the last, in the month
  //
  // Or one of @yearly, @annually, @monthly, @weekly, @daily, @midnight and @hourly. Case, extra
  // spaces and tabs, and a line ending change nothing.
  //
  // A field that starts with * is a wildcard. If neither day field is one, a day need match only
  // one of them. If the hour is one, the rule occurs whenever the zone's clock shows a match, so
  // "*/15 * * * *" keeps its spacing in real time through daylight saving.
  //
  // InvalidArgument names the field that is bad or can never match. The limit is 1,024 bytes.
  static absl::StatusOr<Recurrence> Cron(std::string_view expression, absl::TimeZone zone);

  // The first occurrence strictly later than `after`, or InfiniteFuture at the end of absl::Time.
  absl::Time NextAfter(absl::Time after) const;

 private:
  Recurrence(const internal::CalendarRule& rule, absl::TimeZone zone) : rule_(rule), zone_(zone) {}

  absl::Time NextFixedTime(absl::Time after) const;
  absl::Time NextClockReading(absl::Time after) const;

  internal::CalendarRule rule_;
  absl::TimeZone zone_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_RECURRENCE_H_
