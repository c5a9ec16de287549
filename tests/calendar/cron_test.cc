// Recurrence::Cron: its syntax, daylight saving, and random rules against a scan of every minute.

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <cstdlib>
#include <limits>
#include <random>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/calendar/zones.h"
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

TEST(CronTest, AStepFromAValueRunsToTheEndOfTheField) {
  ExpectTimes("0/5 * * * *", {"2026-01-01T00:50", "2026-01-01T00:55", "2026-01-01T01:00"});
  ExpectTimes("5/15 * * * *", {"2026-01-01T00:35", "2026-01-01T00:50", "2026-01-01T01:05"});
  ExpectTimes("0 0 1 feb/5 *", {"2026-02-01", "2026-07-01", "2026-12-01", "2027-02-01"});
  ExpectTimes("0 0 * * mon/2", {"2026-01-05", "2026-01-07", "2026-01-09", "2026-01-12"});
  ExpectTimes("0 0 * * 7/3", {"2026-01-04", "2026-01-07", "2026-01-10", "2026-01-11"});
}

TEST(CronTest, AQuestionMarkIsAWildcardDay) {
  ExpectTimes("0 9 ? * MON", {"2026-01-01", "2026-01-05T09", "2026-01-12T09"});
  ExpectTimes("0 9 15 * ?", {"2026-01-01", "2026-01-15T09", "2026-02-15T09"});
}

TEST(CronTest, AZoneInFrontIsUsed) {
  for (const char* nine :
       {"CRON_TZ=America/New_York 0 9 * * *", "TZ=America/New_York 0 9 * * *",
        "tz=:America/New_York\t0 9 * * *", "CRON_TZ = \"America/New_York\"\r\n0 9 * * *\r\n",
        "TZ='America/New_York' '0 9 * * *'", "\"TZ=America/New_York 0 9 * * *\""}) {
    ExpectTimes(nine, {"2026-03-07", "2026-03-07T14", "2026-03-08T13"}, "Asia/Tokyo");
  }
  ExpectTimes("TZ=Etc/GMT+5 @daily", {"2026-01-01", "2026-01-01T05"});
  ExpectTimes("TZ=UTC @daily", {"2026-01-01", "2026-01-02"}, "Asia/Tokyo");
}

TEST(CronTest, PastedTextIsReadAsItLooks) {
  for (const char* pasted :
       {"0 9 * * Monday-FRIDAY", "0 9 * january-December mon,tues,wednes,thurs,fri",
        "0 9 * * mon\u2013fri", "0 9 * * 1\u22125", "0\u00A09\u202F* * 1-5", "\uFEFF0 9 * * 1-5",
        "0 9 * * 1-5\u200B", "\"0 9 * * 1-5\"", " '0 9 * * 1-5'\n", "`0 9 * * 1-5`",
        "\u201C0 9 * * 1\u20145\u201D", "0 9 \\* \\* 1-5", "cron(0 9 ? * MON-FRI)"}) {
    ExpectTimes(pasted, {"2026-01-01", "2026-01-01T09", "2026-01-02T09", "2026-01-05T09"});
  }
  ExpectTimes("0 0 * * FridayL,Sunday#1", {"2026-01-01", "2026-01-04", "2026-01-30"});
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
  ExpectTimes("0,20,40 2 * * *", {"2026-03-07T07:40", "2026-03-08T07:00", "2026-03-09T06:00"},
              zone);
  ExpectTimes("30 1 * * *", {"2026-10-31T05:30", "2026-11-01T05:30", "2026-11-02T06:30"}, zone);
  // Havana skips this midnight every year.
  ExpectTimes("0 */24 * 3 sun#2", {"2026-01-01", "2026-03-08T05:00"}, "America/Havana");
}

TEST(CronTest, AWildcardMinuteFollowsTheClock) {
  const char* zone = "America/New_York";
  for (const char* quarters : {"*/15 0-23 * * *", "0/15 0-23 * * *", "*/15 1,2 * * *"}) {
    ExpectTimes(quarters,
                {"2026-11-01T05:30", "2026-11-01T05:45", "2026-11-01T06:00", "2026-11-01T06:15",
                 "2026-11-01T06:30", "2026-11-01T06:45", "2026-11-01T07:00"},
                zone);
  }
  ExpectTimes("*/20 2 * * *", {"2026-03-07T07:40", "2026-03-09T06:00"}, zone);
  ExpectTimes("30 0/1 * * *", {"2026-11-01T05:30", "2026-11-01T06:30"}, zone);
  ExpectTimes("*/60 2 * * *", {"2026-03-07T07:00", "2026-03-08T07:00"}, zone);  // A time of day.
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

struct Refused {
  std::string expression;
  const char* cause;
};

void ExpectRefusals(const std::vector<Refused>& cases) {
  for (const auto& [expression, cause] : cases) {
    const absl::Status status = Recurrence::Cron(expression, absl::UTCTimeZone()).status();
    EXPECT_THAT(status, IsError(StatusCode::kInvalidArgument, cause)) << expression;
  }
}

TEST(CronTest, AnErrorNamesTheField) {
  ExpectRefusals({
      {"60 * * * *", "minute \"60\": \"60\" must be a number from 0 to 59"},
      {"+1 * * * *", "minute"},
      {"-1 * * * *", "minute"},
      {"1,,2 * * * *", "minute"},
      {"1-2-3 * * * *", "minute"},
      {"4294967297 * * * *", "minute"},
      {"*/0 * * * *", "minute \"*/0\": the step"},
      {"*/90 * * * *", "for other intervals use Scheduler::ScheduleEvery"},
      {"/15 * * * *", "minute \"/15\""},
      {std::string("1\0 * * * *", 10), "minute \"1\\x00\""},
      {"* 24 * * *", "hour"},
      {"* 12,22-2 * * *", "hour \"12,22-2\": a range must not run back"},
      {"0 21-6/4 * nov-jan fri-mon", "hour"},
      {"* L * * *", "hour"},
      {"* * 0 * *", "day of month"},
      {"* * * 13 *", "month \"13\""},
      {"* * * mon *", "month \"mon\""},
      {"* * * ju *", "or a name such as jan"},
      {"* * * * 8", "day of week"},
      {"* * * * mondays", "or a name such as sun"},
      {"* * * * fri#6", "day of week \"fri#6\": the number after #"},
      {"* * * * 1-2#1", "day of week"},
      {"0 0 30 2 ?", "day of month \"30\" never occurs in month \"2\""},
      {"0 0 31 4,6,9,11 *", "day of month"},
      {"0 0 */31 * mon#2", "on day of week \"mon#2\""},
  });
}

TEST(CronTest, ARuleThatDaylightSavingAlwaysSkipsIsRefused) {
  ExpectRefusals({{"TZ=America/New_York */15 2 * 3 sun#2", "daylight saving skips all"},
                  {"TZ=Antarctica/Troll * 1-2 * mar sunL", "daylight saving skips all"}});
  ExpectTimes("*/15 2 8 3 *", {"2026-01-01", "2027-03-08T07"}, "America/New_York");
}

TEST(CronTest, TheFormsOfOtherCronsAreRefused) {
  ExpectRefusals({
      {"? * * * *", "minute \"?\": ? is only for the two day fields"},
      {"0 9 * ? *", "month \"?\": ? is only"},
      {"0 9 15W * ?", "day of month \"15W\": \"15W\" must be a number from 1 to 31"},
      {"0 9 LW * ?", "day of month \"LW\""},
      {"0 9 L-3 * ?", "day of month \"L-3\""},
      {"0 9 ? * L", "L must follow a day"},
      {"0 9 * * fri#L", "the number after # \"L\" must be a number from 1 to 5"},
      {"H/15 * * * *", "minute \"H/15\""},
      {"10~20 * * * *", "minute \"10~20\""},
      {"@reboot", "\"@reboot\" is none of @yearly"},
      {"@every 5m", "\"@every 5m\" is none of @yearly"},
      {"0 0 4 * * ?", "5 fields, and \"0 0 4 * * ?\" has 6"},
      {"0 0 4 * * ? 2027", "no seconds, year or command"},
  });
}

TEST(CronTest, WhatSurroundsOrBreaksTheFieldsIsRefused) {
  ExpectRefusals({
      {"", "has 0: they are minute, hour"},
      {"daily", "has 1"},
      {"* * * *", "has 4"},
      {"0, 30 9 - 17 * * *", "has 8"},
      {"* * * * * /bin/job", "has 6"},
      {"# 0 9 * * *", "has 6"},
      {"@daily root job", "\"@daily root job\" is none of"},
      {"\"0 9 * * *", "minute \"\\\"0\""},
      {"0 9 * * *\n0 10 * * *", "one line"},
      {"0\u20039 * * *", "\"0\\xe2\\x80\\x83\\x39 * * *\" has 4"},
      {"* * * * *" + std::string(1016, ' '), "1025 bytes long; the limit is 1024"},
  });
  EXPECT_TRUE(Recurrence::Cron("* * * * *" + std::string(1015, ' '), absl::UTCTimeZone()).ok());
}

TEST(CronTest, ABadZoneIsNamed) {
  ExpectRefusals({
      {"CRON_TZ=Mars/Olympus 0 9 * * *", "\"Mars/Olympus\" is not in this system's time zone"},
      {"TZ=America 0 9 * * *", "\"America\" is not in"},
      {"TZ=UTC+3 0 9 * * *", "\"UTC+3\" is not in"},
      {"TZ=utc @daily", "\"utc\" is not in"},
      {"TZ='america/new york' @daily", "is not in"},
      {"TZ= 0 9 * * *", "the time zone \"\" is not in"},
      {"TZ=\"\" 0 9 * * *", "the time zone \"\" is not in"},
      {"TZ=", "the time zone \"\" is not in"},
      {"TZ=UTC", "has 0"},
      {"TZ=UTC TZ=Asia/Tokyo @daily", "only one setting"},
      {"MAILTO=root 0 9 * * *", "\"MAILTO\" cannot be set"},
      {"TZ=/usr/share/zoneinfo/Asia/Tokyo @daily", "is not in"},
      {"TZ=localtime @daily", "is not in"},
      {"TZ=libc:UTC @daily", "is not in"},
      {"TZ=Asia/../Asia/Tokyo @daily", "is not in"},
      {std::string("TZ=Asia/Tokyo\0 @daily", 21), "is not in"},
  });
}

TEST(CronTest, AZoneOpensNoFileOutsideTheDatabase) {
  std::string path = testing::TempDir() + "ZoneXXXXXX";
  ASSERT_EQ(close(mkstemp(path.data())), 0);
  const int watch = inotify_init();
  ASSERT_GE(inotify_add_watch(watch, path.c_str(), IN_OPEN), 0);
  for (const char* prefix : {"", ":", "file:", "../../../../../..", "Asia/../../../../../../.."}) {
    for (const std::string& text :
         {absl::StrCat("TZ=", prefix, path, " @daily"), absl::StrCat("@daily ", prefix, path)}) {
      EXPECT_FALSE(Recurrence::Cron(text, absl::UTCTimeZone()).ok());
      EXPECT_FALSE(IsReadable(watch)) << text;
    }
  }
  absl::TimeZone zone;
  absl::LoadTimeZone(path, &zone);
  EXPECT_TRUE(IsReadable(watch)) << "the watch would not have seen it";
  close(watch);
  unlink(path.c_str());
}

class Dice {
 public:
  explicit Dice(uint32_t seed) : bits_(seed) {}

  int From(int least, int most) { return std::uniform_int_distribution(least, most)(bits_); }
  bool OneIn(int count) { return From(1, count) == 1; }

  template <size_t kSize>
  const char* Pick(const char* const (&choices)[kSize]) {
    return choices[From(0, kSize - 1)];
  }

 private:
  std::mt19937 bits_;
};

// A field that is made together with its meaning, so that the scan needs no parser.
struct RandomField {
  RandomField(Dice& dice, int least, int most, const std::vector<const char*>& names = {}) {
    const bool is_weekday = most == 7, is_day = is_weekday || most == 31;
    const auto spell = [&](int value) {
      if (names.empty() || dice.OneIn(2)) return absl::StrCat(value);
      const std::string name = names[static_cast<size_t>(value - least) % names.size()];
      return value == 7 && is_weekday ? "7" : dice.OneIn(2) ? name : name.substr(0, 3);
    };
    wildcard = dice.OneIn(2);
    for (int items = wildcard ? 1 : dice.From(1, 3); items > 0; --items) {
      int first = least, last = most, step = dice.OneIn(2) ? 1 : dice.From(2, (most - least) / 2);
      if (wildcard) {
        const bool from_zero = least == 0 && !is_day && step > 1 && dice.OneIn(2);
        Add(from_zero ? "0" : is_day && dice.OneIn(2) ? "?" : "*");
      } else if (step > 1 && dice.OneIn(2)) {
        last = is_weekday ? 6 : most;
        first = dice.From(1, last);
        Add(spell(first));
      } else {
        first = dice.From(least, most);
        last = dice.OneIn(2) ? first : dice.From(first, most);
        if (first == last) step = 1;
        Add(spell(first));
        if (first != last) absl::StrAppend(&text, "-", spell(last));
      }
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
        month(dice, 1, 12,
              {"January", "February", "March", "April", "May", "June", "July", "August",
               "September", "October", "November", "December"}),
        weekday(dice, 0, 7,
                {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}),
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

  // The same, as it may come from a file or a web page.
  std::string Pasted(Dice& dice, const std::string& zone) const {
    std::string text = absl::StrReplaceAll(
        Text(), {{" ", dice.Pick({" ", " \t", "\u00A0"})}, {"-", dice.Pick({"-", "\u2013"})}});
    if (!zone.empty()) text = absl::StrCat(dice.Pick({"TZ=", "CRON_TZ="}), zone, " ", text);
    const char* quote = dice.Pick({"", "", "'", "\""});
    return absl::StrCat(dice.OneIn(8) ? "\uFEFF" : "", quote, text, quote,
                        dice.OneIn(4) ? "\r\n" : "");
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
  const bool follows_clock = rule.minute.wildcard || rule.hour.wildcard;
  absl::CivilMinute highest = clock[0];
  for (size_t i = 1; i < clock.size(); ++i) {
    bool occurs = follows_clock && rule.Matches(clock[i]);
    // A fixed time occurs when the clock first reaches or passes it.
    while (!follows_clock && highest < clock[i]) occurs |= rule.Matches(++highest);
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

    for (int round = 0; round < 30; ++round) {
      const RandomRule rule(dice);
      const bool zone_in_front = dice.OneIn(2);
      const std::string text = rule.Pasted(dice, zone_in_front ? zone.name() : "");
      SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", text, " in ", zone.name()));
      const std::vector<int> expected = Scan(rule, clock);
      occurrences += expected.size();
      const absl::StatusOr<Recurrence> cron =
          Recurrence::Cron(text, zone_in_front ? absl::UTCTimeZone() : zone);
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
  constexpr const char* kPieces[] = {
      "*",      ",",     "-",   "/",       "#",       "L",   " ",  "\t",     "\n",
      "0",      "7",     "sun", "FEB",     "@",       "31",  "60", "\xFF",   "999",
      "",       "%s",    "?",   "W",       "H",       "H(",  "~",  "'",      "\"",
      "=",      "TZ=",   ":",   "../",     " 2027",   " *",  "0 ", "\u2013", "\u00A0",
      "\uFEFF", "cron(", ")",   "@daily ", "@every ", " UTC"};
  const absl::TimeZone zone = Zone("America/Havana");
  const absl::Time start = Utc("2026-03-08");
  int accepted = 0, refused = 0;
  for (uint32_t seed = 0; seed < 10'000; ++seed) {
    Dice dice(seed);
    const RandomRule rule(dice);
    std::string text =
        dice.OneIn(2) ? rule.Text() : rule.Pasted(dice, dice.Pick({"", "Europe/Dublin"}));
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
