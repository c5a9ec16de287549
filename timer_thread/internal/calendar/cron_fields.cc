#include "timer_thread/internal/calendar/cron_fields.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/numeric/bits.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace timer_thread::internal::cron {
namespace {

enum Place : size_t { kMinute, kHour, kDay, kMonth, kWeekday };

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

// After an error it goes on with a harmless value. The first error is the one that it returns.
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
  const Field& field() const { return kFieldAt[place_]; }

  uint64_t List(Place place, uint64_t (FieldReader::*read_item)(absl::string_view)) {
    place_ = place;
    uint64_t set = 0;
    for (const absl::string_view item : absl::StrSplit(fields_[place], ',')) {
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
    if (range == "?" && place_ != kDay && place_ != kWeekday) {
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
    if (place_ == kWeekday && first > last) {  // Sunday is at both ends of the week.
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
    status_.Update(absl::InvalidArgumentError(
        absl::StrCat(field().name, " ", Quoted(fields_[place_]), ": ", why)));
  }

  absl::Status NoDay() const {
    std::string why = absl::StrCat("day of month ", Quoted(fields_[kDay]),
                                   " never occurs in month ", Quoted(fields_[kMonth]));
    if (fields_[kWeekday] != "*" && fields_[kWeekday] != "?") {
      absl::StrAppend(&why, " on day of week ", Quoted(fields_[kWeekday]));
    }
    return absl::InvalidArgumentError(why);
  }

  const Fields fields_;
  CalendarRule rule_;
  absl::Status status_;
  Place place_ = kMinute;  // The field that is being read.
};

}  // namespace

absl::StatusOr<CalendarRule> ParseFields(const Fields& fields) {
  return FieldReader(fields).Read();
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kShown = 40;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kShown)),
                      text.size() > kShown ? "...\"" : "\"");
}

}  // namespace timer_thread::internal::cron
