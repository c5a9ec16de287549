#include "timer_thread/internal/calendar/cron_words.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "timer_thread/internal/calendar/cron_fields.h"
#include "timer_thread/internal/calendar/cron_zone.h"

namespace timer_thread::internal::cron {
namespace {

using Words = absl::Span<const absl::string_view>;  // None is empty.

constexpr size_t kFieldCount = std::tuple_size_v<Fields>;

constexpr std::pair<absl::string_view, absl::string_view> kNicknames[] = {
    {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"}};

std::optional<absl::string_view> FieldsOfNickname(absl::string_view word) {
  for (const auto& [nickname, fields] : kNicknames) {
    if (absl::EqualsIgnoreCase(word, nickname)) return fields;
  }
  return std::nullopt;
}

std::vector<absl::string_view> SplitWords(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

std::string Joined(Words words) { return absl::StrJoin(words, " "); }

bool IsOneOf(char c, absl::string_view set) { return set.find(c) != absl::string_view::npos; }

bool LooksLikeAMinute(absl::string_view word) {
  return IsOneOf(word[0], "0123456789*?/~") || word == "H" || absl::StartsWith(word, "H/") ||
         absl::StartsWith(word, "H(");
}

bool LooksLikeAYear(absl::string_view word) {
  return word.size() >= 4 && IsNumber(word.substr(0, 4));
}

bool LooksLikeAWeekday(absl::string_view word) {
  if (IsOneOf(word[0], "0123456789*?")) {
    return word.find_first_not_of("0123456789*?,-/#L") == absl::string_view::npos;
  }
  CalendarRule unused;
  const std::optional<Fault> fault = ReadFields({"*", "*", "*", "*", word}, unused);
  return !fault || !fault->repair.empty();
}

// True if a day, and not only a step or the count after #, is a number.
bool NumbersADay(absl::string_view weekdays) {
  for (const absl::string_view item : absl::StrSplit(weekdays, ',')) {
    if (!item.empty() && IsNumber(item.substr(0, 1))) return true;
  }
  return false;
}

// If `extra` is a zone that stands in the wrong place or lacks its key.
std::optional<Fault> MisplacedZone(absl::string_view extra, Words others) {
  for (const absl::string_view key : {"CRON_TZ=", "TZ="}) {
    if (absl::StartsWithIgnoreCase(extra, key)) extra.remove_prefix(key.size());
  }
  if (absl::TimeZone unused; ReadZone(extra, unused)) return std::nullopt;
  return Fault{absl::StrCat("the time zone ", Quoted(extra), " must stand first, after CRON_TZ="),
               absl::StrCat("CRON_TZ=", extra, " ", Joined(others))};
}

Fault TextAfter(Words words, size_t count, absl::string_view last) {
  const Words schedule = words.first(count);
  if (std::optional<Fault> fault = MisplacedZone(words[count], schedule)) return *fault;
  return {absl::StrCat(Quoted(Joined(words.subspan(count))), " follows the ", last,
                       ": leave out any user, command or comment"),
          Joined(schedule)};
}

Fault TextBefore(Words words) {
  if (std::optional<Fault> fault = MisplacedZone(words[0], words.subspan(1))) return *fault;
  return {absl::StrCat(Quoted(words[0]), " stands before the minute"), Joined(words.subspan(1))};
}

// The forms of Quartz and Spring, which start with seconds, and of AWS, which ends with a year.
Fault SecondsOrYear(Words words) {
  // With seconds in front, a ? in these places would be an hour or a month.
  const bool seconds = !LooksLikeAYear(words[5]) && words[2] != "?" && words[4] != "?";
  const Words five = words.subspan(seconds ? 1 : 0, kFieldCount);
  const Words rest = words.subspan(seconds ? 6 : 5);
  const bool every_year = !rest.empty() && (rest[0] == "*" || rest[0] == "?");
  const bool year = every_year || !seconds || (!rest.empty() && LooksLikeAYear(rest[0]));

  Fault fault = {absl::StrCat("a cron expression has 5 fields, not ", 5 + seconds + year, ": ")};
  if (seconds) absl::StrAppend(&fault.why, "the first, ", Quoted(words[0]), ", looks like seconds");
  if (seconds && year) fault.why += ", and ";
  if (year) absl::StrAppend(&fault.why, "the last, ", Quoted(rest[0]), ", looks like a year");

  if (seconds && !IsNumber(words[0])) {
    fault.why += "; for less than a minute use Scheduler::ScheduleEvery";
  } else if (year && !every_year) {
    fault.why += "; a rule holds in every year, so for one date use Calendar::ScheduleAt";
  } else if (NumbersADay(five[4])) {
    fault.why +=
        "; leave that out, and write the day of week by name, as Sunday is 1 in Quartz and 0 here";
  } else {
    fault.repair = Joined(five);
  }
  return fault;
}

Fault TooManyWords(Words words) {
  if (!LooksLikeAMinute(words[0])) return TextBefore(words);
  std::string closed_up = Joined(words);
  absl::StrReplaceAll({{" ,", ","}, {" -", "-"}, {" /", "/"}}, &closed_up);
  absl::StrReplaceAll({{", ", ","}, {"- ", "-"}, {"/ ", "/"}}, &closed_up);
  if (CalendarRule unused;
      SplitWords(closed_up).size() == kFieldCount && !ReadWords(closed_up, unused)) {
    return {"a space ends a field, so a list, a range or a step must hold none", closed_up};
  }
  if (LooksLikeAWeekday(words[5]) || LooksLikeAYear(words[5])) return SecondsOrYear(words);
  return TextAfter(words, kFieldCount, "day of week");
}

Fault TooFewWords(Words words) {
  const std::string text = Joined(words);
  if (const std::string nickname = "@" + text; FieldsOfNickname(nickname)) {
    return {"a nickname starts with @", nickname};
  }
  std::string spaced;
  for (const char c : text) {
    if (c == '*' && !spaced.empty() && !IsOneOf(spaced.back(), " ,")) spaced += ' ';
    spaced += c;
  }
  if (spaced != text) return {"spaces must separate the 5 fields", spaced};
  return {absl::StrCat("a cron expression has 5 fields, not ", words.size(),
                       ": minute, hour, day of month, month and day of week")};
}

// The fields that come as often, if an interval fits evenly into an hour or a day.
std::string FieldsOfInterval(absl::string_view text) {
  absl::Duration interval;
  if (!absl::ParseDuration(text, &interval)) return "";
  for (int count = 1; count <= 30; ++count) {
    const std::string every = count == 1 ? "*" : absl::StrCat("*/", count);
    if (interval == absl::Minutes(count) && 60 % count == 0) return every + " * * * *";
    if (interval == absl::Hours(count) && 24 % count == 0) return "0 " + every + " * * *";
  }
  return "";
}

std::optional<Fault> ReadNickname(Words words, CalendarRule& rule) {
  if (const std::optional<absl::string_view> fields = FieldsOfNickname(words[0])) {
    return words.size() == 1 ? ReadWords(*fields, rule) : TextAfter(words, 1, "nickname");
  }
  if (absl::EqualsIgnoreCase(words[0], "@reboot")) {
    return Fault{"@reboot names no time: call the function when the program starts"};
  }
  if (absl::EqualsIgnoreCase(words[0], "@every")) {
    return Fault{"@every is an interval, and no time on a clock: use Scheduler::ScheduleEvery",
                 words.size() == 2 ? FieldsOfInterval(words[1]) : ""};
  }
  Fault fault = {absl::StrCat("the nickname ", Quoted(words[0]), " is none of")};
  for (const auto& known : kNicknames) absl::StrAppend(&fault.why, " ", known.first);
  return fault;
}

// What would otherwise be blamed on a field, or on their number. A command may hold anything.
std::optional<Fault> FindStrayCharacter(Words words) {
  const bool labelled = !LooksLikeAMinute(words[0]) && !IsOneOf(words[0][0], kQuotes);
  for (const absl::string_view word : words.subspan(0, kFieldCount)) {
    if (std::any_of(word.begin(), word.end(), [](unsigned char c) { return c >= 0x80; })) {
      return Fault{absl::StrCat(Quoted(word), " has a character that is not ASCII")};
    }
    if (!labelled && word.find_first_of(kQuotes) != absl::string_view::npos) {
      std::string bare = Joined(words);
      bare.erase(
          std::remove_if(bare.begin(), bare.end(), [](char c) { return IsOneOf(c, kQuotes); }),
          bare.end());
      return Fault{"quotes must be a pair, around the whole expression", bare};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Fault> ReadWords(absl::string_view text, CalendarRule& rule) {
  if (text.find_first_of("\r\n") != absl::string_view::npos) {
    return Fault{"a cron expression is one line, and this has more"};
  }
  const std::vector<absl::string_view> words = SplitWords(text);
  if (words.empty()) return TooFewWords(words);
  if (words[0][0] == '@') return ReadNickname(words, rule);
  if (words[0][0] == '#')
    return Fault{"the # in front makes it a comment", std::string{text.substr(1)}};
  if (std::optional<Fault> fault = FindStrayCharacter(words)) return fault;
  if (words.size() < kFieldCount) return TooFewWords(words);
  if (words.size() > kFieldCount) return TooManyWords(words);
  return ReadFields({words[0], words[1], words[2], words[3], words[4]}, rule);
}

}  // namespace timer_thread::internal::cron
