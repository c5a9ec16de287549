#include "timer_thread/internal/calendar/cron_fields.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/numeric/bits.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace timer_thread::internal::cron {
namespace {

enum Place : size_t { kMinute, kHour, kDay, kMonth, kWeekday };

struct Field {
  const char* name;
  int least, most;
  int cycle;                // How many values differ: 7 is Sunday again.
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

// As in cron itself, the first character decides. But 0/15 is another way to write */15, and */24
// is one time of day.
bool IsWildcardTime(absl::string_view text, uint64_t values) {
  return (absl::StartsWith(text, "*") || absl::StartsWith(text, "0/")) &&
         !absl::has_single_bit(values);
}

// After a fault it goes on with a harmless value, and keeps the first fault.
class FieldReader {
 public:
  explicit FieldReader(const Fields& fields) : fields_(fields) {}

  std::optional<Fault> Read(CalendarRule& rule) {
    rule_.minutes = List(kMinute, &FieldReader::Range);
    rule_.hours = static_cast<uint32_t>(List(kHour, &FieldReader::Range));
    rule_.days = static_cast<uint32_t>(List(kDay, &FieldReader::Days));
    rule_.months = static_cast<uint16_t>(List(kMonth, &FieldReader::Range));
    rule_.weekdays = List(kWeekday, &FieldReader::Weekdays);
    if (fault_) return fault_;

    rule_.either_day = !IsWildcardDay(fields_[kDay]) && !IsWildcardDay(fields_[kWeekday]);
    rule_.follows_clock = IsWildcardTime(fields_[kMinute], rule_.minutes) ||
                          IsWildcardTime(fields_[kHour], rule_.hours);
    if (!rule_.HasADay()) return NoDay();
    rule = rule_;
    return std::nullopt;
  }

 private:
  const Field& field() const { return kFieldAt[place_]; }
  int end_of_cycle() const { return field().least + field().cycle - 1; }

  uint64_t List(Place place, uint64_t (FieldReader::*read_item)(absl::string_view)) {
    place_ = place;
    uint64_t set = 0;
    for (const absl::string_view item : absl::StrSplit(fields_[place], ',')) {
      item_ = item;
      set |= (this->*read_item)(item);
    }
    return set;
  }

  uint64_t Days(absl::string_view item) {
    if (absl::StartsWithIgnoreCase(item, "L-")) {
      Fail("counting back from the last day is not supported");
    } else if (absl::EndsWithIgnoreCase(item, "W")) {
      Fail("W, the nearest working day, is not supported");
    }
    if (!absl::EqualsIgnoreCase(item, "L")) return Range(item);
    rule_.clamps_days = true;  // That changes no other item, as each last day now matches anyway.
    return uint64_t{1} << 31;
  }

  uint64_t Weekdays(absl::string_view item) {
    if (const auto [day, nth] = Cut(item, '#'); nth) {
      const int weekday = Value(day) % 7;
      if (absl::EqualsIgnoreCase(*nth, "L") || *nth == "-1") {
        Fail("the last in the month is written with L and no #", absl::StrCat(day, "L"));
      }
      return CalendarRule::NthWeekday(weekday, Number(*nth, 1, 5, "the number after # "));
    }
    if (absl::EndsWithIgnoreCase(item, "L")) {
      item.remove_suffix(1);
      if (item.empty())
        Fail("L must follow a day, as in friL; alone, it is Quartz's Saturday", "sat");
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
    RefuseOtherDialects(range, step_text);
    int first = field().least, last = end_of_cycle();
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
    if (first > last) Fail("a range must not run backwards", Unwrapped(first, last, step));
    uint64_t set = 0;
    for (int value = first; value <= last; value += step) set |= uint64_t{1} << value;
    return set;
  }

  void RefuseOtherDialects(absl::string_view range, std::optional<absl::string_view> step) {
    const std::string starred = step ? absl::StrCat("*/", *step) : "*";
    const auto [low, high] = Cut(range, '~');
    if (range == "?" && place_ != kDay && place_ != kWeekday) {
      Fail("? is only for the two day fields", starred);
    } else if (range.empty() && step && IsNumber(*step)) {
      Fail("a step must follow *, a value or a range", starred);
    } else if (range == "H" || absl::StartsWith(range, "H(")) {
      const absl::string_view bounds = range.substr(std::min<size_t>(2, range.size()));
      Fail("H, a value from a hash, is not supported: choose one",
           bounds.empty() ? (step ? starred : absl::StrCat(field().least))
           : step         ? absl::StrCat(Cut(bounds, ')').first, "/", *step)
                          : std::string{Cut(bounds, '-').first});
    } else if (high && !step && (low.empty() || IsNumber(low))) {
      Fail("~, a random value, is not supported: choose one",
           low.empty() ? absl::StrCat(field().least) : std::string{low});
    }
  }

  // The list for a range that runs through the end of the field and on from its start.
  std::string Unwrapped(int first, int last, int step) const {
    const auto span = [](int from, int to) {
      return from == to ? absl::StrCat(from) : absl::StrCat(from, "-", to);
    };
    if (step == 1) return absl::StrCat(span(first, end_of_cycle()), ",", span(field().least, last));
    std::vector<int> values;
    for (int value = first; value <= last + field().cycle; value += step) {
      values.push_back(value > end_of_cycle() ? value - field().cycle : value);
    }
    return absl::StrJoin(values, ",");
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
    if (IsNumber(text) && absl::SimpleAtoi(text, &value) && value >= least && value <= most) {
      return value;
    }
    Fail(absl::StrCat(role, Quoted(text), " must be a number from ", least, " to ", most, remark));
    return least;
  }

  // `better_item` would take the place of the item that is being read.
  void Fail(absl::string_view why, absl::string_view better_item = "") {
    if (fault_) return;
    const absl::string_view text = fields_[place_];
    fault_ = Fault{absl::StrCat(field().name, " ", Quoted(text), ": ", why)};
    if (better_item.empty()) return;
    const auto at = static_cast<size_t>(item_.data() - text.data());
    const std::string better_text =
        absl::StrCat(text.substr(0, at), better_item, text.substr(at + item_.size()));
    Fields better = fields_;
    better[place_] = better_text;
    fault_->repair = absl::StrJoin(better, " ");
  }

  Fault NoDay() const {
    Fault fault = {absl::StrCat("day of month ", Quoted(fields_[kDay]), " never occurs in month ",
                                Quoted(fields_[kMonth]))};
    if (fields_[kWeekday] != "*" && fields_[kWeekday] != "?") {
      absl::StrAppend(&fault.why, " on day of week ", Quoted(fields_[kWeekday]));
    }
    return fault;
  }

  const Fields fields_;
  CalendarRule rule_;
  std::optional<Fault> fault_;
  Place place_ = kMinute;
  absl::string_view item_;  // Being read. A part of fields_[place_].
};

}  // namespace

std::optional<Fault> ReadFields(const Fields& fields, CalendarRule& rule) {
  return FieldReader(fields).Read(rule);
}

bool IsNumber(absl::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), absl::ascii_isdigit);
}

}  // namespace timer_thread::internal::cron
