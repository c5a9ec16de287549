// Recurrence::Cron: its syntax, daylight saving, and random rules against a scan of every minute.

#include <algorithm>
#include <bitset>
#include <limits>
#include <random>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tests/addons/zones.h"
#include "tests/support/support.h"
#include "timer_thread/calendar.h"

namespace timer_thread {
namespace {

using absl::StatusCode;

// Each of `times`, which are in UTC, is the next occurrence after the one before.
void ExpectTimes(const char* expression, const std::vector<const char*>& times,
                 const char* zone = "UTC") {
  SCOPED_TRACE(expression);
  const absl::StatusOr<Recurrence> cron = Recurrence::Cron(expression, Zone(zone));
  ASSERT_TRUE(cron.ok()) << cron.status();
  for (size_t i = 1; i < times.size(); ++i) {
    EXPECT_EQ(cron->NextAfter(Utc(times[i - 1])), Utc(times[i]));
    EXPECT_EQ(cron->NextAfter(Utc(times[i]) - absl::Nanoseconds(1)), Utc(times[i]));
  }
}

TEST(CronTest, ListsRangesStepsAndNames) {
  ExpectTimes("5,10-30/15 */12 * * *", {"2026-01-01", "2026-01-01T00:05", "2026-01-01T00:10",
                                        "2026-01-01T00:25", "2026-01-01T12:05"});
  ExpectTimes("0 0 1 JAN-mar/2,Dec *", {"2026-01-01", "2026-03-01", "2026-12-01", "2027-01-01"});
  for (const char* sunday : {"0 0 * * 0", "0 0 * * 7", "0 0 * * sUn", "0 0 * * 7-7", "@weekly",
                             "00 000 * * 07", " \t0  0\t* * 0 \r\n", "@WEEKLY\n"}) {
    ExpectTimes(sunday, {"2026-01-01", "2026-01-04", "2026-01-11"});
  }
  for (const char* weekend : {"0 0 * * 6-7", "0 0 * * sat-sun", "0 0 * * 6-0"}) {
    ExpectTimes(weekend, {"2026-01-01", "2026-01-03", "2026-01-04", "2026-01-10"});
  }
  ExpectTimes("0 0 * * 7-1", {"2026-01-01", "2026-01-04", "2026-01-05", "2026-01-11"});
}

TEST(CronTest, Nicknames) {
  ExpectTimes("@yearly", {"2026-06-15", "2027-01-01", "2028-01-01"});
  ExpectTimes("@annually", {"2026-06-15", "2027-01-01", "2028-01-01"});
  ExpectTimes("@monthly", {"2026-06-15", "2026-07-01", "2026-08-01"});
  ExpectTimes("@daily", {"2026-06-15", "2026-06-16"});
  ExpectTimes("@midnight", {"2026-06-15", "2026-06-16"});
  ExpectTimes("@hourly", {"2026-06-15", "2026-06-15T01"});
}

TEST(CronTest, EitherDayFieldMatchesUnlessOneIsAWildcard) {
  ExpectTimes("0 0 13 * fri", {"2026-01-01", "2026-01-02", "2026-01-09", "2026-01-13"});
  ExpectTimes("0 0 */2 * fri", {"2026-01-01", "2026-01-09", "2026-01-23"});
  ExpectTimes("0 0 31 2 mon", {"2026-01-01", "2026-02-02"});
}

TEST(CronTest, LastAndNthDays) {
  ExpectTimes("0 0 L * *", {"2028-01-01", "2028-01-31", "2028-02-29", "2028-03-31", "2028-04-30"});
  ExpectTimes("0 0 15,l 2 *", {"2027-01-01", "2027-02-15", "2027-02-28", "2028-02-15"});
  ExpectTimes("0 0 * * fri#2,7#1", {"2026-01-01", "2026-01-04", "2026-01-09", "2026-02-01"});
  ExpectTimes("0 0 * * 5#5", {"2026-01-01", "2026-01-30", "2026-05-29"});
  ExpectTimes("0 0 * * friL", {"2026-01-01", "2026-01-30", "2026-02-27"});
}

TEST(CronTest, RareDays) {
  ExpectTimes("0 0 29 2 *", {"2092-03-01", "2096-02-29", "2104-02-29"});
  ExpectTimes("0 0 * 2 mon#5", {"2026-01-01", "2044-02-29", "2072-02-29", "2112-02-29"});
}

TEST(CronTest, AFixedTimeOfDayOccursOnceThroughDaylightSaving) {
  const char* zone = "America/New_York";
  ExpectTimes("*/20 2 * * *", {"2026-03-07T07:40", "2026-03-08T07:00", "2026-03-09T06:00"}, zone);
  ExpectTimes("30 1 * * *", {"2026-10-31T05:30", "2026-11-01T05:30", "2026-11-02T06:30"}, zone);
  // Havana skips this midnight every year.
  ExpectTimes("0 */24 * 3 sun#2", {"2026-01-01", "2026-03-08T05:00"}, "America/Havana");
}

TEST(CronTest, EveryFifteenMinutesKeepsItsSpacingThroughDaylightSaving) {
  const Recurrence cron = Recurrence::Cron("*/15 * * * *", Zone("America/New_York")).value();
  for (const char* day : {"2026-03-08", "2026-11-01"}) {
    const auto timers = NewManual();
    const auto wall = [&] { return Utc(day) + absl::FromChrono(timers->Now().time_since_epoch()); };
    Calendar calendar(*timers, wall);
    std::vector<int64_t> runs, expected;
    ASSERT_TRUE(calendar.ScheduleEvery(cron, RecordTime(*timers, runs)).ok());
    timers->Advance(10h);
    for (int64_t i = 1; i <= 40; ++i) expected.push_back(i * 15min / 1ms);
    EXPECT_EQ(runs, expected) << day;
  }
}

TEST(CronTest, TheEndsOfTime) {
  const absl::Time last = absl::FromUnixSeconds(std::numeric_limits<int64_t>::max());
  for (const char* expression : {"0 * * * *", "0 0 29 2 *", "30 */2 * 3 sun#2"}) {
    const Recurrence cron = Recurrence::Cron(expression, Zone("America/New_York")).value();
    EXPECT_EQ(cron.NextAfter(last), absl::InfiniteFuture());
    EXPECT_EQ(cron.NextAfter(absl::InfiniteFuture()), absl::InfiniteFuture());
    EXPECT_GT(cron.NextAfter(absl::InfinitePast()), absl::InfinitePast());
  }
  ExpectTimes("30 * * * *", {"3026-11-05T04:30", "3026-11-05T05:30", "3026-11-05T06:30"},
              "America/New_York");
}

TEST(CronTest, AnErrorNamesTheField) {
  const std::pair<std::string, const char*> kCases[] = {
      {"", "minute is missing"},
      {"* * * *", "day of week is missing"},
      {"* * * * * ls", "\"ls\" follows"},
      {"@reboot", "none of @yearly"},
      {"@daily *", "none of @yearly"},
      {"60 * * * *", "minute \"60\": \"60\" must be a number from 0 to 59"},
      {"+1 * * * *", "minute"},
      {"-1 * * * *", "minute"},
      {"1,,2 * * * *", "minute"},
      {"1-2-3 * * * *", "minute"},
      {"4294967297 * * * *", "minute"},
      {"*/0 * * * *", "minute \"*/0\": the step"},
      {"*/90 * * * *", "minute \"*/90\": the step"},
      {"5/15 * * * *", "minute \"5/15\": a step must follow"},
      {std::string("1\0 * * * *", 10), "minute \"1\\x00\""},
      {"* 24 * * *", "hour"},
      {"* 22-2 * * *", "hour \"22-2\": a range must not run backwards"},
      {"* L * * *", "hour"},
      {"* 1\n2 * * *", "hour \"1\\n2\""},
      {"* * 0 * *", "day of month"},
      {"* * ? * *", "day of month"},
      {"* * L-2 * *", "day of month"},
      {"* * * 13 *", "month \"13\""},
      {"* * * mon *", "month \"mon\""},
      {"* * * * 8", "day of week"},
      {"* * * * L", "day of week"},
      {"* * * * fri#6", "day of week \"fri#6\": the number after #"},
      {"* * * * 1-2#1", "day of week"},
      {"0 0 30 2 *", "day of month \"30\" never occurs in month \"2\""},
      {"0 0 31 4,6,9,11 *", "day of month"},
      {"0 0 */31 * mon#2", "on day of week \"mon#2\""},
      {"* * * * *" + std::string(1016, ' '), "1025 bytes long; the limit is 1024"}};
  for (const auto& [expression, message] : kCases) {
    EXPECT_THAT(Recurrence::Cron(expression, absl::UTCTimeZone()).status(),
                IsError(StatusCode::kInvalidArgument, message))
        << expression;
  }
  EXPECT_TRUE(Recurrence::Cron("* * * * *" + std::string(1015, ' '), absl::UTCTimeZone()).ok());
}

class Dice {
 public:
  explicit Dice(uint32_t seed) : bits_(seed) {}

  int From(int least, int most) { return std::uniform_int_distribution(least, most)(bits_); }
  bool OneIn(int count) { return From(1, count) == 1; }

  template <class T, size_t kSize>
  const T& Pick(const T (&choices)[kSize]) {
    return choices[From(0, kSize - 1)];
  }

 private:
  std::mt19937 bits_;
};

// A field that is made together with its meaning, so that the scan needs no parser.
struct RandomField {
  RandomField(Dice& dice, int least, int most) {
    wildcard = dice.OneIn(2);
    for (int items = wildcard ? 1 : dice.From(1, 3); items > 0; --items) {
      const int first = wildcard ? least : dice.From(least, most);
      const int last = wildcard ? most : dice.OneIn(2) ? first : dice.From(first, most);
      const int step = first == last || dice.OneIn(2) ? 1 : dice.From(2, (most - least) / 2);
      Add(wildcard ? "*" : first == last ? absl::StrCat(first) : absl::StrCat(first, "-", last));
      if (step > 1) absl::StrAppend(&text, "/", step);
      for (int value = first; value <= last; value += step) values.set(static_cast<size_t>(value));
    }
  }

  void Add(const std::string& item) { absl::StrAppend(&text, text.empty() ? "" : ",", item); }
  bool Has(int value) const { return values.test(static_cast<size_t>(value)); }

  std::string text;
  std::bitset<60> values;
  bool wildcard;
};

struct RandomRule {
  explicit RandomRule(Dice& dice)
      : minute(dice, 0, 59),
        hour(dice, 0, 23),
        day(dice, 1, 31),
        month(dice, 1, 12),
        weekday(dice, 0, 7),
        last_day(dice.OneIn(4)),
        nth(dice.From(0, 6)),
        nth_weekday(dice.From(0, 7)) {
    if (last_day) day.Add("L");
    if (nth > 0) weekday.Add(absl::StrCat(nth_weekday, nth == 6 ? "L" : absl::StrCat("#", nth)));
  }

  std::string Text() const {
    return absl::StrCat(minute.text, " ", hour.text, " ", day.text, " ", month.text, " ",
                        weekday.text);
  }

  bool Matches(absl::CivilMinute time) const {
    if (!minute.Has(time.minute()) || !hour.Has(time.hour()) || !month.Has(time.month())) {
      return false;
    }
    const absl::CivilDay date(time);
    const int from_monday = static_cast<int>(absl::GetWeekday(date)) + 1;
    const bool in_nth_week = nth == 6 ? (date + 7).month() != date.month()
                                      : date.day() > 7 * (nth - 1) && date.day() <= 7 * nth;
    const bool by_day = day.Has(date.day()) || (last_day && (date + 1).day() == 1);
    const bool by_weekday = weekday.Has(from_monday) || weekday.Has(from_monday % 7) ||
                            (in_nth_week && nth_weekday % 7 == from_monday % 7);
    return day.wildcard || weekday.wildcard ? by_day && by_weekday : by_day || by_weekday;
  }

  RandomField minute, hour, day, month, weekday;
  bool last_day;
  int nth;  // 0 for none, and 6 for the last.
  int nth_weekday;
};

// `clock` is what the zone's clock shows in each minute. Returns the minutes of the occurrences.
std::vector<int> Scan(const RandomRule& rule, const std::vector<absl::CivilMinute>& clock) {
  std::vector<int> found;
  absl::CivilMinute highest = clock[0];
  for (size_t i = 1; i < clock.size(); ++i) {
    bool occurs = rule.hour.wildcard && rule.Matches(clock[i]);
    // A fixed time occurs when the clock first reaches or passes it.
    while (!rule.hour.wildcard && highest < clock[i]) occurs |= rule.Matches(++highest);
    if (occurs) found.push_back(static_cast<int>(i));
  }
  return found;
}

TEST(CronTest, RandomRulesAgreeWithAScanOfEveryMinute) {
  // Shifts of an hour, half an hour, two hours and a day; at midnight; and none.
  constexpr const char* kZones[] = {"America/New_York",  "Europe/Dublin",     "Australia/Lord_Howe",
                                    "Antarctica/Troll",  "Pacific/Apia",      "America/Havana",
                                    "America/Sao_Paulo", "Africa/Casablanca", "Asia/Kathmandu"};
  constexpr int kMinutes = 3 * 24 * 60;
  size_t occurrences = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const absl::TimeZone zone = Zone(kZones[seed % std::size(kZones)]);
    absl::Time middle = Utc("2011-12-01") + absl::Hours(seed < 9 ? 0 : dice.From(0, 200'000));
    absl::TimeZone::CivilTransition shift;
    if (seed < 45 && zone.NextTransition(middle, &shift)) middle = zone.At(shift.to).trans;
    const absl::Time start = middle - absl::Minutes(kMinutes / 2);
    std::vector<absl::CivilMinute> clock(kMinutes);
    for (size_t i = 0; i < clock.size(); ++i) {
      clock[i] = absl::ToCivilMinute(start + absl::Minutes(i), zone);
    }

    for (int round = 0; round < 20; ++round) {
      const RandomRule rule(dice);
      SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", rule.Text(), " in ", zone.name()));
      const std::vector<int> expected = Scan(rule, clock);
      occurrences += expected.size();
      const absl::StatusOr<Recurrence> cron = Recurrence::Cron(rule.Text(), zone);
      if (!cron.ok()) {
        ASSERT_THAT(cron.status(), IsError(StatusCode::kInvalidArgument, "never occurs"));
        ASSERT_TRUE(expected.empty());
        continue;
      }
      // From anywhere, and most often from around the shift.
      for (int ask = 0; ask < 60; ++ask) {
        const int reach = ask % 3 == 0 ? kMinutes / 2 - 1 : 130;
        const int minute = kMinutes / 2 + dice.From(-reach, reach);
        const absl::Time after = start + absl::Seconds(60 * minute + (ask % 2) * dice.From(0, 59));
        const auto next = std::upper_bound(expected.begin(), expected.end(), minute);
        ASSERT_EQ(std::min(cron->NextAfter(after), start + absl::Minutes(kMinutes)),
                  start + absl::Minutes(next != expected.end() ? *next : kMinutes))
            << "after " << after;
      }
    }
  }
  EXPECT_GT(occurrences, 10'000U);
}

TEST(CronTest, MangledExpressionsAreRefusedOrOccur) {
  constexpr const char* kPieces[] = {"*", ",",   "-",   "/", "#",  "L",  " ",    "\t",  "\n", "0",
                                     "7", "sun", "FEB", "@", "31", "60", "\xFF", "999", "",   "%s"};
  const absl::TimeZone zone = Zone("America/Havana");
  const absl::Time start = Utc("2026-03-08");
  int accepted = 0, refused = 0;
  for (uint32_t seed = 0; seed < 5000; ++seed) {
    Dice dice(seed);
    std::string text = RandomRule(dice).Text();
    for (int edits = dice.From(1, 3); edits > 0; --edits) {
      const auto at = static_cast<size_t>(dice.From(0, static_cast<int>(text.size())));
      const auto length = static_cast<size_t>(dice.From(0, 2));
      text.replace(at, length, dice.Pick(kPieces));
    }
    const absl::StatusOr<Recurrence> cron = Recurrence::Cron(text, zone);
    ++(cron.ok() ? accepted : refused);
    if (cron.ok()) {
      const absl::Duration wait = cron->NextAfter(start) - start;
      ASSERT_TRUE(wait > absl::ZeroDuration() && wait < 41 * absl::Hours(365 * 24))
          << "seed " << seed;
    } else {
      const absl::string_view message = cron.status().message();
      ASSERT_EQ(cron.status().code(), StatusCode::kInvalidArgument) << "seed " << seed;
      ASSERT_TRUE(std::all_of(message.begin(), message.end(), absl::ascii_isprint))
          << "seed " << seed;
    }
  }
  EXPECT_GT(accepted, 100);
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace timer_thread
