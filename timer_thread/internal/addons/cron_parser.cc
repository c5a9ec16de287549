#include "timer_thread/internal/addons/cron_parser.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace timer_thread::internal {
namespace cron {
namespace {

constexpr size_t kLongestExpression = 1024;

struct Field {
  const char* name;
  int least, most;
  int longest_step;
  absl::string_view names;  // Three letters for each value, from `least` up.
};

constexpr Field kMinuteField = {"minute", 0, 59, 60, ""};
constexpr Field kHourField = {"hour", 0, 23, 24, ""};
constexpr Field kDayField = {"day of month", 1, 31, 31, ""};
constexpr Field kMonthField = {"month", 1, 12, 12, "janfebmaraprmayjunjulaugsepoctnovdec"};
constexpr Field kWeekdayField = {"day of week", 0, 7, 7, "sunmontuewedthufrisat"};
constexpr std::array kFields = {&kMinuteField, &kHourField, &kDayField, &kMonthField,
                                &kWeekdayField};

constexpr std::pair<const char*, const char*> kNicknames[] = {
    {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"}};

// Short, and safe to write to a log.
std::string Quoted(absl::string_view text) {
  constexpr size_t kShown = 40;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kShown)),
                      text.size() > kShown ? "...\"" : "\"");
}

// The text before the first `separator`, and the text after it if there is one.
std::pair<absl::string_view, std::optional<absl::string_view>> Cut(absl::string_view text,
                                                                   char separator) {
  const size_t at = text.find(separator);
  if (at == absl::string_view::npos) return {text, std::nullopt};
  return {text.substr(0, at), text.substr(at + 1)};
}

// Reads fields into a rule. After an error it goes on with a harmless value, and keeps the first
// message.
class Parser {
 public:
  absl::StatusOr<CalendarRule> Parse(const std::vector<absl::string_view>& fields) {
    rule_.minutes = List(kMinuteField, fields[0], &Parser::Range);
    rule_.hours = static_cast<uint32_t>(List(kHourField, fields[1], &Parser::Range));
    rule_.days = static_cast<uint32_t>(List(kDayField, fields[2], &Parser::Days));
    rule_.months = static_cast<uint16_t>(List(kMonthField, fields[3], &Parser::Range));
    rule_.weekdays = List(kWeekdayField, fields[4], &Parser::Weekdays);
    if (!status_.ok()) return status_;

    // A field that starts with * is a wildcard, as in cron itself. But */24 is a time of day.
    rule_.either_day = fields[2][0] != '*' && fields[4][0] != '*';
    rule_.follows_clock = fields[1][0] == '*' && (rule_.hours >> 12) != 0;
    if (rule_.HasADay()) return rule_;
    return absl::InvalidArgumentError(absl::StrCat(
        "day of month ", Quoted(fields[2]), " never occurs in month ", Quoted(fields[3]),
        fields[4] == "*" ? "" : " on day of week ", fields[4] == "*" ? "" : Quoted(fields[4])));
  }

 private:
  uint64_t List(const Field& field, absl::string_view text,
                uint64_t (Parser::*parse_item)(absl::string_view)) {
    field_ = &field;
    text_ = text;
    uint64_t set = 0;
    for (const absl::string_view item : absl::StrSplit(text, ',')) set |= (this->*parse_item)(item);
    return set;
  }

  uint64_t Days(absl::string_view item) {
    if (item != "L" && item != "l") return Range(item);
    rule_.clamps_days = true;  // That changes no other item, as each last day now matches anyway.
    return uint64_t{1} << 31;
  }

  uint64_t Weekdays(absl::string_view item) {
    if (const auto [day, nth] = Cut(item, '#'); nth) {
      const int weekday = Value(day) % 7;
      return CalendarRule::NthWeekday(weekday, Number(*nth, 1, 5, "the number after # "));
    }
    if (item.size() > 1 && absl::EndsWithIgnoreCase(item, "L")) {
      item.remove_suffix(1);
      return CalendarRule::NthWeekday(Value(item) % 7, CalendarRule::kLast);
    }
    const uint64_t days = Range(item);
    uint64_t set = 0;
    for (int day = 0; day <= 7; ++day) {
      if ((days >> day & 1) != 0) set |= CalendarRule::EveryWeekday(day % 7);
    }
    return set;
  }

  // One of: value, value-value, value-value/step, *, */step.
  uint64_t Range(absl::string_view item) {
    const auto [range, step_text] = Cut(item, '/');
    int first = field_->least, last = field_->most;
    if (range != "*") {
      const auto [first_text, last_text] = Cut(range, '-');
      first = Value(first_text);
      last = last_text ? Value(*last_text) : first;
      if (step_text && !last_text) Fail("a step must follow * or a range");
    }
    if (field_ == &kWeekdayField && first > last) {  // Sunday is at both ends of the week.
      if (first == 7) {
        first = 0;
      } else if (last == 0) {
        last = 7;
      }
    }
    if (first > last) Fail("a range must not run backwards");
    const int step = step_text ? Number(*step_text, 1, field_->longest_step, "the step ") : 1;
    uint64_t set = 0;
    for (int value = first; value <= last; value += step) set |= uint64_t{1} << value;
    return set;
  }

  int Value(absl::string_view text) {
    const absl::string_view names = field_->names;
    for (size_t i = 0; i < names.size() / 3; ++i) {
      if (absl::EqualsIgnoreCase(text, names.substr(3 * i, 3))) {
        return field_->least + static_cast<int>(i);
      }
    }
    return Number(text, field_->least, field_->most, "",
                  names.empty() ? "" : ", or a name of three letters");
  }

  int Number(absl::string_view text, int least, int most, const char* role,
             const char* alternative = "") {
    int value = 0;
    const bool digits = std::all_of(text.begin(), text.end(), absl::ascii_isdigit);
    if (digits && absl::SimpleAtoi(text, &value) && value >= least && value <= most) return value;
    Fail(absl::StrCat(role, Quoted(text), " must be a number from ", least, " to ", most,
                      alternative));
    return least;
  }

  void Fail(absl::string_view why) {
    if (!status_.ok()) return;
    status_ = absl::InvalidArgumentError(absl::StrCat(field_->name, " ", Quoted(text_), ": ", why));
  }

  CalendarRule rule_;
  absl::Status status_;
  const Field* field_ = nullptr;  // Being read, from `text_`.
  absl::string_view text_;
};

absl::StatusOr<CalendarRule> ParseFields(absl::string_view text) {
  const std::vector<absl::string_view> fields =
      absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (fields.size() == kFields.size()) return Parser().Parse(fields);
  return absl::InvalidArgumentError(
      absl::StrCat("a cron expression has 5 fields, not ", fields.size(), ": ",
                   fields.size() < kFields.size()
                       ? absl::StrCat(kFields[fields.size()]->name, " is missing")
                       : absl::StrCat(Quoted(fields[kFields.size()]), " follows the day of week")));
}

}  // namespace
}  // namespace cron

absl::StatusOr<CalendarRule> ParseCron(absl::string_view expression) {
  if (expression.size() > cron::kLongestExpression) {
    return absl::InvalidArgumentError(absl::StrCat("the cron expression is ", expression.size(),
                                                   " bytes long; the limit is ",
                                                   cron::kLongestExpression));
  }
  expression = absl::StripAsciiWhitespace(expression);
  if (!absl::StartsWith(expression, "@")) return cron::ParseFields(expression);
  std::string known;
  for (const auto& [nickname, fields] : cron::kNicknames) {
    if (absl::EqualsIgnoreCase(expression, nickname)) return cron::ParseFields(fields);
    absl::StrAppend(&known, " ", nickname);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the cron expression ", cron::Quoted(expression), " is none of", known));
}

}  // namespace timer_thread::internal
