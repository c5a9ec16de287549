// Recurrence: a time of day in a time zone, on every day, one day of the week or one of the month.
//
//   absl::TimeZone zone;
//   if (!absl::LoadTimeZone("America/New_York", &zone)) ...
//   const absl::StatusOr<Recurrence> nightly = Recurrence::Daily({2, 30}, zone);
//
// A time that daylight saving skips occurs when the gap ends. One that it repeats occurs only the
// first time.

#ifndef TIMER_THREAD_RECURRENCE_H_
#define TIMER_THREAD_RECURRENCE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"

namespace timer_thread {

// What a monthly recurrence does in a month that does not have its day.
enum class ShortMonth { kLastDay, kSkip };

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

  // The first occurrence strictly later than `after`, or InfiniteFuture at the end of absl::Time.
  absl::Time NextAfter(absl::Time after) const;

 private:
  Recurrence(TimeOfDay time, absl::TimeZone zone) : time_(time), zone_(zone) {}

  bool FallsOn(absl::CivilDay day) const;

  TimeOfDay time_;
  absl::TimeZone zone_;
  std::optional<absl::Weekday> weekday_;
  std::optional<int> day_of_month_;
  ShortMonth short_month_ = ShortMonth::kLastDay;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_RECURRENCE_H_
