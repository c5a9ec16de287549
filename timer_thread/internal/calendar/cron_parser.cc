#include "timer_thread/internal/calendar/cron_parser.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "timer_thread/internal/calendar/cron_fields.h"

namespace timer_thread::internal {
namespace cron {
namespace {

constexpr size_t kLongestExpression = 1024;
constexpr size_t kLongestZoneName = 64;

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

template <class... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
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
  return ParseFields({words[0], words[1], words[2], words[3], words[4]});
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
    return absl::InvalidArgumentError(absl::StrCat("the cron expression is ", expression.size(),
                                                   " bytes long; the limit is ",
                                                   cron::kLongestExpression));
  }
  const std::string text = absl::StrReplaceAll(expression, absl::MakeSpan(cron::kLookalikes));
  return cron::ParseExpression(text, zone);
}

}  // namespace timer_thread::internal
