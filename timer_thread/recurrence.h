// Recurrence: times in a time zone that come daily, weekly, monthly or by a cron expression.
//
//   absl::TimeZone zone;
//   if (!absl::LoadTimeZone("America/New_York", &zone)) ...
//   const absl::StatusOr<Recurrence> nightly = Recurrence::Daily({2, 30}, zone);
//   const absl::StatusOr<Recurrence> office = Recurrence::Cron("*/15 9-17 * * mon-fri", zone);
//
// A time that daylight saving skips occurs when the gap ends. A time that it repeats occurs only
// the first time. The exception is a cron expression with a wildcard minute or hour: see Cron.

#ifndef TIMER_THREAD_RECURRENCE_H_
#define TIMER_THREAD_RECURRENCE_H_

#include <iosfwd>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "timer_thread/internal/calendar/calendar_rule.h"

namespace timer_thread {

// What a monthly recurrence does in a month that does not have its day.
enum class ShortMonth { kLastDay, kSkip };

std::ostream& operator<<(std::ostream& out, ShortMonth short_month);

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
  // comma-separated list of these items:
  //
  //   5  1-5  *      a value, a range, or all. 0 and 7 are Sunday; jan and Monday are values too
  //   0-30/10  */15  every nth value of a range
  //   5/15           every nth value from 5 to the end of the field; a week ends on Saturday
  //   ?              in a day field: the same as *
  //   L              as a day of month: the last
  //   fri#2  friL    as a day of week: the second, or the last, Friday of the month
  //
  // In place of the fields it takes @yearly, @annually, @monthly, @weekly, @daily, @midnight or
  // @hourly. It ignores case, extra white space, a pair of quotes around the expression and a byte
  // order mark, and reads the usual typographic dashes, spaces and quotes of UTF-8 as ASCII.
  //
  // CRON_TZ=Asia/Tokyo or TZ=Asia/Tokyo in front replaces `zone`. The name must be spelt as in the
  // time zone database, and no file outside that database is opened. Abseil remembers each name
  // that it is asked for, even an unknown one, until the process ends.
  //
  // The two day fields. A day field is a wildcard if it starts with * or ?. If one of them is, a
  // day must match both; otherwise it need match only one.
  //
  // Daylight saving. The minute or the hour is a wildcard if it starts with * or 0/ and has several
  // values. A rule with such a field occurs whenever the zone's clock shows a match. So
  // "*/15 0-23 * * *" stays 15 minutes apart through daylight saving, and "*/15 2 * * *" does not
  // occur on a night that has no 02:00.
  //
  // InvalidArgument names the field and the cause. The limit is 1,024 bytes. Seconds, years, W,
  // L-3, H, ~, @every and @reboot are not supported.
  static absl::StatusOr<Recurrence> Cron(std::string_view expression, absl::TimeZone zone);

  // The first occurrence strictly later than `after`, or InfiniteFuture at the end of absl::Time.
  absl::Time NextAfter(absl::Time after) const;

 private:
  friend class Calendar;  // It asks whether the rule follows the clock.

  Recurrence(const internal::CalendarRule& rule, absl::TimeZone zone) : rule_(rule), zone_(zone) {}

  absl::Time NextFixedTime(absl::Time after) const;
  absl::Time NextClockReading(absl::Time after) const;

  internal::CalendarRule rule_;
  absl::TimeZone zone_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_RECURRENCE_H_
