#include "timer_thread/internal/calendar/cron_parser.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/numeric/bits.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"

namespace timer_thread::internal {
namespace cron {
namespace {

constexpr size_t kLongestExpression = 1024;
constexpr size_t kLongestZoneName = 64;

template <class... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// The user's text for an error message: quoted, cut short, and safe to write to a log.
std::string Quoted(absl::string_view text) {
  constexpr size_t kShown = 40;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kShown)),
                      text.size() > kShown ? "...\"" : "\"");
}

enum FieldIndex : size_t { kMinute, kHour, kDay, kMonth, kWeekday };
using Fields = std::array<absl::string_view, 5>;

struct Field {
  const char* name;
  int least, most;
  int cycle;                // The number of distinct values: weekday 7 is Sunday again.
  absl::string_view names;  // For each value, from `least` up.
};

constexpr Field kFieldAt[] = {
    {"minute", 0, 59, 60, ""},
    {"hour", 0, 23, 24, ""},
    {"day of month", 1, 31, 31, ""},
    {"month", 1, 12, 12,
     "january february march april may june july august september october november december"},
    {"day of week", 0, 7, 7, "sunday monday tuesday wednesday thursday friday saturday"}};

// The text before the first `separator`, and the text after it if there is one.
std::pair<absl::string_view, std::optional<absl::string_view>> Cut(absl::string_view text,
                                                                   char separator) {
  const size_t at = text.find(separator);
  if (at == absl::string_view::npos) return {text, std::nullopt};
  return {text.substr(0, at), text.substr(at + 1)};
}

bool IsWildcardDay(absl::string_view text) {
  return absl::StartsWith(text, "*") || absl::StartsWith(text, "?");
}

// As in cron itself, the first character decides. But 0/15 is another way to write */15, and a
// field with a single value, such as the hour */24, is a fixed time.
bool IsWildcardTime(absl::string_view text, uint64_t values) {
  return (absl::StartsWith(text, "*") || absl::StartsWith(text, "0/")) &&
         !absl::has_single_bit(values);
}

// Parses the five fields. After an error it goes on with a harmless value, and Read returns the
// first error.
class FieldReader {
 public:
  explicit FieldReader(const Fields& fields) : fields_(fields) {}

  absl::StatusOr<CalendarRule> Read() {
    rule_.minutes = List(kMinute, &FieldReader::Range);
    rule_.hours = static_cast<uint32_t>(List(kHour, &FieldReader::Range));
    rule_.days = static_cast<uint32_t>(List(kDay, &FieldReader::Days));
    rule_.months = static_cast<uint16_t>(List(kMonth, &FieldReader::Range));
    rule_.weekdays = List(kWeekday, &FieldReader::Weekdays);
    if (!status_.ok()) return status_;

    rule_.either_day = !IsWildcardDay(fields_[kDay]) && !IsWildcardDay(fields_[kWeekday]);
    rule_.follows_clock = IsWildcardTime(fields_[kMinute], rule_.minutes) ||
                          IsWildcardTime(fields_[kHour], rule_.hours);
    if (!rule_.HasADay()) return NoDay();
    return rule_;
  }

 private:
  const Field& field() const { return kFieldAt[index_]; }

  uint64_t List(FieldIndex index, uint64_t (FieldReader::*read_item)(absl::string_view)) {
    index_ = index;
    uint64_t set = 0;
    for (const absl::string_view item : absl::StrSplit(fields_[index], ',')) {
      set |= (this->*read_item)(item);
    }
    return set;
  }

  uint64_t Days(absl::string_view item) {
    if (!absl::EqualsIgnoreCase(item, "L")) return Range(item);
    rule_.clamps_days = true;  // That changes no other item, as each last day now matches anyway.
    return uint64_t{1} << 31;
  }

  uint64_t Weekdays(absl::string_view item) {
    if (const auto [day, nth] = Cut(item, '#'); nth) {
      const int weekday = Value(day) % 7;
      return CalendarRule::NthWeekday(weekday, Number(*nth, 1, 5, "the number after # "));
    }
    if (absl::EndsWithIgnoreCase(item, "L")) {
      item.remove_suffix(1);
      if (item.empty()) Fail("L must follow a day, as in friL");
      return CalendarRule::NthWeekday(Value(item) % 7, CalendarRule::kLast);
    }
    const uint64_t days = Range(item);
    uint64_t set = 0;
    for (int day = 0; day <= 7; ++day) {
      if ((days >> day & 1) != 0) set |= CalendarRule::EveryWeekday(day % 7);
    }
    return set;
  }

  // One of *, value and value-value, with or without /step.
  uint64_t Range(absl::string_view item) {
    const auto [range, step_text] = Cut(item, '/');
    if (range == "?" && index_ != kDay && index_ != kWeekday) {
      Fail("? is only for the two day fields");
    }
    int first = field().least, last = field().least + field().cycle - 1;
    if (range != "*" && range != "?") {
      const auto [first_text, last_text] = Cut(range, '-');
      first = Value(first_text);
      if (last_text) {
        last = Value(*last_text);
      } else if (!step_text) {
        last = first;
      }
    }
    if (index_ == kWeekday && first > last) {  // Sunday is at both ends of the week.
      if (first == 7) {
        first = 0;
      } else if (last == 0) {
        last = 7;
      }
    }
    const int step = step_text ? Step(*step_text) : 1;
    if (first > last) Fail("a range must not run backwards; write it as two");
    uint64_t set = 0;
    for (int value = first; value <= last; value += step) set |= uint64_t{1} << value;
    return set;
  }

  int Step(absl::string_view text) {
    return Number(text, 1, field().cycle, "the step ",
                  ", as it counts within the field; for other intervals use "
                  "Scheduler::ScheduleEvery");
  }

  int Value(absl::string_view text) {
    if (field().names.empty()) return Number(text, field().least, field().most, "");
    int value = field().least;
    for (const absl::string_view name : absl::StrSplit(field().names, ' ')) {
      if (text.size() >= 3 && absl::StartsWithIgnoreCase(name, text)) return value;
      ++value;
    }
    return Number(text, field().least, field().most, "",
                  absl::StrCat(", or a name such as ", field().names.substr(0, 3)));
  }

  int Number(absl::string_view text, int least, int most, absl::string_view role,
             absl::string_view remark = "") {
    int value = 0;
    const bool digits = std::all_of(text.begin(), text.end(), absl::ascii_isdigit);
    if (digits && absl::SimpleAtoi(text, &value) && value >= least && value <= most) return value;
    Fail(absl::StrCat(role, Quoted(text), " must be a number from ", least, " to ", most, remark));
    return least;
  }

  void Fail(absl::string_view why) {
    status_.Update(Invalid(field().name, " ", Quoted(fields_[index_]), ": ", why));
  }

  absl::Status NoDay() const {
    const bool any_weekday = fields_[kWeekday] == "*" || fields_[kWeekday] == "?";
    return Invalid("day of month ", Quoted(fields_[kDay]), " never occurs in month ",
                   Quoted(fields_[kMonth]),
                   any_weekday ? "" : " on day of week " + Quoted(fields_[kWeekday]));
  }

  const Fields fields_;
  CalendarRule rule_;
  absl::Status status_;
  FieldIndex index_ = kMinute;  // The field that is being read.
};

constexpr std::pair<absl::string_view, absl::string_view> kNicknames[] = {
    {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"}};

// What editors and web pages put in place of ASCII, in UTF-8.
constexpr std::pair<absl::string_view, absl::string_view> kLookalikes[] = {
    {"\xEF\xBB\xBF", ""},    // Byte order mark.
    {"\xE2\x80\x8B", ""},    // Zero-width space.
    {"\xC2\xA0", " "},       // No-break space.
    {"\xE2\x80\xAF", " "},   // Narrow no-break space.
    {"\xE2\x80\x89", " "},   // Thin space.
    {"\xE3\x80\x80", " "},   // Ideographic space.
    {"\xE2\x80\x90", "-"},   // Hyphen.
    {"\xE2\x80\x91", "-"},   // No-break hyphen.
    {"\xE2\x80\x93", "-"},   // En dash.
    {"\xE2\x80\x94", "-"},   // Em dash.
    {"\xE2\x88\x92", "-"},   // Minus sign.
    {"\xE2\x80\x98", "'"},   // Opening single quote.
    {"\xE2\x80\x99", "'"},   // Closing single quote.
    {"\xE2\x80\x9C", "\""},  // Opening double quote.
    {"\xE2\x80\x9D", "\""},  // Closing double quote.
    {"\xE2\x88\x97", "*"},   // Asterisk operator.
    {"\\*", "*"}};           // Markdown's escape.

bool StartsWithAQuote(absl::string_view text) { return text.find_first_of("\"'`") == 0; }

// Without the white space, the pair of quotes or AWS's cron() around it.
absl::string_view Unwrap(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.size() >= 2 && StartsWithAQuote(text) && text.back() == text.front()) {
    text = text.substr(1, text.size() - 2);
  }
  if (absl::EndsWith(text, ")") && absl::ConsumePrefix(&text, "cron(")) text.remove_suffix(1);
  return absl::StripAsciiWhitespace(text);
}

struct Setting {
  absl::string_view key, value, rest;
};

// KEY=value at the start of `text`. As in a crontab, spaces may surround the =, and quotes the
// value.
std::optional<Setting> CutSetting(absl::string_view text) {
  const size_t equals = text.find('=');
  if (equals == absl::string_view::npos) return std::nullopt;
  const absl::string_view key = absl::StripAsciiWhitespace(text.substr(0, equals));
  const auto in_key = [](unsigned char c) { return absl::ascii_isalpha(c) || c == '_'; };
  if (key.empty() || !std::all_of(key.begin(), key.end(), in_key)) return std::nullopt;

  text.remove_prefix(equals + 1);
  const absl::string_view next = absl::StripLeadingAsciiWhitespace(text);
  // In "TZ= 0 9 * * *" the value is empty, and not 0.
  if (next.find_first_of("0123456789*@") != 0) text = next;
  if (StartsWithAQuote(text)) {
    if (const size_t end = text.find(text[0], 1); end != absl::string_view::npos) {
      return Setting{key, text.substr(1, end - 1), text.substr(end + 1)};
    }
  }
  const size_t end = std::min(text.find_first_of(" \t\r\n"), text.size());
  return Setting{key, text.substr(0, end), text.substr(end)};
}

// Abseil treats a name as a path, and gives "file:", "libc:" and "localtime" meanings of their own.
// To open no file outside the time zone database, only names of the database's form are passed on:
// each part starts with a capital, and holds no dot and no colon.
bool HasTheFormOfAZone(absl::string_view name) {
  const auto allowed = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '+';
  };
  for (const absl::string_view part : absl::StrSplit(name, '/')) {
    if (part.empty() || !absl::ascii_isupper(static_cast<unsigned char>(part[0]))) return false;
    if (!std::all_of(part.begin(), part.end(), allowed)) return false;
  }
  return name.size() <= kLongestZoneName;
}

// `text` is five fields, or a nickname.
absl::StatusOr<CalendarRule> ParseSchedule(absl::string_view text) {
  if (text.find_first_of("\r\n") != absl::string_view::npos) {
    return Invalid("a cron expression is one line, and this has more");
  }
  if (absl::StartsWith(text, "@")) {
    std::string known;
    for (const auto& [nickname, fields] : kNicknames) {
      if (absl::EqualsIgnoreCase(text, nickname)) return ParseSchedule(fields);
      absl::StrAppend(&known, " ", nickname);
    }
    return Invalid("the nickname ", Quoted(text), " is none of", known);
  }
  const std::vector<absl::string_view> words =
      absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() != std::tuple_size_v<Fields>) {
    return Invalid("a cron expression has 5 fields, and ", Quoted(text), " has ", words.size(),
                   ": they are minute, hour, day of month, month and day of week, with no seconds, "
                   "year or command");
  }
  return FieldReader({words[0], words[1], words[2], words[3], words[4]}).Read();
}

absl::StatusOr<CalendarRule> ParseExpression(absl::string_view text, absl::TimeZone& zone) {
  text = Unwrap(text);
  const std::optional<Setting> setting = CutSetting(text);
  if (!setting) return ParseSchedule(text);

  if (!absl::EqualsIgnoreCase(setting->key, "CRON_TZ") &&
      !absl::EqualsIgnoreCase(setting->key, "TZ")) {
    return Invalid(Quoted(setting->key), " cannot be set here: only CRON_TZ or TZ can");
  }
  const absl::string_view rest = Unwrap(setting->rest);
  if (CutSetting(rest)) return Invalid("only one setting, the time zone, may stand in front");

  const absl::string_view name = absl::StripPrefix(setting->value, ":");  // As POSIX allows.
  if (!HasTheFormOfAZone(name) || !absl::LoadTimeZone(std::string{name}, &zone)) {
    return Invalid("the time zone ", Quoted(name),
                   " is not in this system's time zone database; give a name such as Europe/Paris "
                   "or UTC, with its capitals");
  }
  return ParseSchedule(rest);
}

}  // namespace
}  // namespace cron

absl::StatusOr<CalendarRule> ParseCron(absl::string_view expression, absl::TimeZone& zone) {
  if (expression.size() > cron::kLongestExpression) {
    return cron::Invalid("the cron expression is ", expression.size(), " bytes long; the limit is ",
                         cron::kLongestExpression);
  }
  const std::string text = absl::StrReplaceAll(expression, absl::MakeSpan(cron::kLookalikes));
  return cron::ParseExpression(text, zone);
}

}  // namespace timer_thread::internal
