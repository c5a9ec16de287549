#include "timer_thread/recurrence.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/strings/str_cat.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/enum_output.h"
#include "timer_thread/internal/calendar/cron_parser.h"

namespace timer_thread {
namespace {

// The calendar repeats after this many years, and so does a zone once its table has ended.
constexpr absl::civil_year_t kYearsPerCycle = 400;
constexpr absl::CivilYear kAfterZoneTables(2200);

absl::Status CheckRange(const char* field, int value, int least, int most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(field, " is ", value, "; it must be from ", least, " to ", most));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, ShortMonth short_month) {
  return internal::PrintEnumerator(out, static_cast<int>(short_month), {"kLastDay", "kSkip"});
}

absl::StatusOr<Recurrence> Recurrence::Daily(TimeOfDay time, absl::TimeZone zone) {
  absl::Status status = CheckRange("hour", time.hour, 0, 23);
  status.Update(CheckRange("minute", time.minute, 0, 59));
  status.Update(CheckRange("second", time.second, 0, 59));
  if (!status.ok()) return status;
  internal::CalendarRule rule;
  rule.hours = uint32_t{1} << time.hour;
  rule.minutes = uint64_t{1} << time.minute;
  rule.second = static_cast<uint8_t>(time.second);
  return Recurrence(rule, zone);
}

absl::StatusOr<Recurrence> Recurrence::Weekly(absl::Weekday weekday, TimeOfDay time,
                                              absl::TimeZone zone) {
  if (weekday < absl::Weekday::monday || weekday > absl::Weekday::sunday) {
    return absl::InvalidArgumentError("weekday must be one of the seven values of absl::Weekday");
  }
  absl::StatusOr<Recurrence> recurrence = Daily(time, zone);
  const int from_sunday = (static_cast<int>(weekday) + 1) % 7;
  if (recurrence.ok()) {
    recurrence->rule_.weekdays = internal::CalendarRule::EveryWeekday(from_sunday);
  }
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
    recurrence->rule_.days = uint32_t{1} << day;
    recurrence->rule_.clamps_days = short_month == ShortMonth::kLastDay;
  }
  return recurrence;
}

absl::StatusOr<Recurrence> Recurrence::Cron(std::string_view expression, absl::TimeZone zone) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<Recurrence> {
    const absl::StatusOr<internal::CalendarRule> rule =
        internal::ParseCron(absl::string_view(expression.data(), expression.size()), zone);
    if (!rule.ok()) return rule.status();
    const Recurrence recurrence(*rule, zone);
    if (recurrence.NextAfter(absl::FromCivil(kAfterZoneTables, zone)) == absl::InfiniteFuture()) {
      return absl::InvalidArgumentError(
          "the rule never occurs in its zone, as daylight saving skips all of its times; with no "
          "wildcard in the minute and the hour it would occur when the gap ends");
    }
    return recurrence;
  });
}

absl::Time Recurrence::NextAfter(absl::Time after) const {
  if (after == absl::InfiniteFuture()) return after;
  // InfinitePast has no civil day to count from.
  after = std::max(after, absl::FromUnixSeconds(std::numeric_limits<int64_t>::min()));
  return rule_.follows_clock ? NextClockReading(after) : NextFixedTime(after);
}

absl::Time Recurrence::NextFixedTime(absl::Time after) const {
  for (absl::CivilMinute from = absl::ToCivilMinute(after, zone_);;) {
    const absl::CivilSecond match = rule_.FirstFrom(from);
    // FromCivil gives the end of a gap, and the first of two repeats.
    const absl::Time time = absl::FromCivil(match, zone_);
    if (time > after) return time;
    from = absl::CivilMinute(match) + 1;
  }
}

absl::Time Recurrence::NextClockReading(absl::Time after) const {
  using Reading = absl::TimeZone::TimeInfo;
  // The first time later than `after` at which the clock shows a match of `from` or later.
  const auto search = [&](absl::CivilMinute from) {
    const absl::civil_year_t last_year =
        std::max(from.year(), kAfterZoneTables.year()) + kYearsPerCycle;
    while (from.year() <= last_year) {
      const absl::CivilSecond match = rule_.FirstFrom(from);
      const Reading reading = zone_.At(match);
      from = absl::CivilMinute(match) + 1;
      if (reading.kind == Reading::SKIPPED && reading.trans != absl::InfiniteFuture()) {
        from = std::max(from, absl::ToCivilMinute(reading.trans, zone_));
      } else if (reading.pre > after) {
        return reading.pre;
      } else if (reading.post > after) {
        return reading.post;
      }
    }
    return absl::InfiniteFuture();  // Every match is skipped.
  };

  const absl::CivilSecond now = absl::ToCivilSecond(after, zone_);
  const Reading reading = zone_.At(now);
  const absl::Time ahead = search(absl::CivilMinute(now) + 1);
  // If the clock goes back before then, it shows earlier readings again.
  const bool goes_back =
      reading.kind == Reading::REPEATED && after < reading.trans && reading.trans <= ahead;
  return goes_back ? search(absl::ToCivilMinute(reading.trans, zone_)) : ahead;
}

}  // namespace timer_thread
