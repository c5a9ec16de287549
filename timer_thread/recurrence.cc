#include "timer_thread/recurrence.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/strings/str_cat.h"

namespace timer_thread {
namespace {

absl::Status CheckRange(const char* field, int value, int least, int most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(field, " is ", value, "; it must be from ", least, " to ", most));
}

}  // namespace

absl::StatusOr<Recurrence> Recurrence::Daily(TimeOfDay time, absl::TimeZone zone) {
  absl::Status status = CheckRange("hour", time.hour, 0, 23);
  status.Update(CheckRange("minute", time.minute, 0, 59));
  status.Update(CheckRange("second", time.second, 0, 59));
  if (!status.ok()) return status;
  return Recurrence(time, zone);
}

absl::StatusOr<Recurrence> Recurrence::Weekly(absl::Weekday weekday, TimeOfDay time,
                                              absl::TimeZone zone) {
  if (weekday < absl::Weekday::monday || weekday > absl::Weekday::sunday) {
    return absl::InvalidArgumentError("weekday must be one of the seven values of absl::Weekday");
  }
  absl::StatusOr<Recurrence> recurrence = Daily(time, zone);
  if (recurrence.ok()) recurrence->weekday_ = weekday;
  return recurrence;
}

absl::StatusOr<Recurrence> Recurrence::Monthly(int day, TimeOfDay time, absl::TimeZone zone,
                                               ShortMonth short_month) {
  if (absl::Status status = CheckRange("day", day, 1, 31); !status.ok()) return status;
  if (short_month != ShortMonth::kLastDay && short_month != ShortMonth::kSkip) {
    return absl::InvalidArgumentError("short_month must be kLastDay or kSkip");
  }
  absl::StatusOr<Recurrence> recurrence = Daily(time, zone);
  if (recurrence.ok()) {
    recurrence->day_of_month_ = day;
    recurrence->short_month_ = short_month;
  }
  return recurrence;
}

absl::Time Recurrence::NextAfter(absl::Time after) const {
  if (after == absl::InfiniteFuture()) return after;
  // InfinitePast has no civil day to count from.
  after = std::max(after, absl::FromUnixSeconds(std::numeric_limits<int64_t>::min()));
  for (absl::CivilDay day = absl::ToCivilDay(after, zone_);; ++day) {
    if (!FallsOn(day)) continue;
    // FromCivil gives the end of a gap, and the first of two repeats.
    const absl::Time time =
        absl::FromCivil(absl::CivilSecond(day.year(), day.month(), day.day(), time_.hour,
                                          time_.minute, time_.second),
                        zone_);
    if (time > after) return time;
  }
}

bool Recurrence::FallsOn(absl::CivilDay day) const {
  if (weekday_) return absl::GetWeekday(day) == *weekday_;
  if (!day_of_month_ || day.day() == *day_of_month_) return true;
  return short_month_ == ShortMonth::kLastDay && day.day() < *day_of_month_ && (day + 1).day() == 1;
}

}  // namespace timer_thread
