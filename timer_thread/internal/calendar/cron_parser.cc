#include "timer_thread/internal/calendar/cron_parser.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "timer_thread/internal/calendar/cron_fault.h"
#include "timer_thread/internal/calendar/cron_words.h"
#include "timer_thread/internal/calendar/cron_zone.h"

namespace timer_thread::internal {
namespace cron {
namespace {

constexpr size_t kLongestExpression = 1024;

// Enough for one in each field, and a few around them.
constexpr int kMostRepairs = 8;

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

bool StartsWithAQuote(absl::string_view text) { return text.find_first_of(kQuotes) == 0; }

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

std::optional<Fault> ReadExpression(absl::string_view text, CalendarRule& rule,
                                    absl::TimeZone& zone) {
  text = Unwrap(text);
  const std::optional<Setting> setting = CutSetting(text);
  if (!setting) return ReadWords(text, rule);

  const absl::string_view rest = Unwrap(setting->rest);
  if (!absl::EqualsIgnoreCase(setting->key, "CRON_TZ") &&
      !absl::EqualsIgnoreCase(setting->key, "TZ")) {
    return Fault{absl::StrCat(Quoted(setting->key), " cannot be set here: only CRON_TZ or TZ can")};
  }
  if (CutSetting(rest)) return Fault{"only one setting, the time zone, may stand in front"};

  const absl::string_view name = absl::StripPrefix(setting->value, ":");  // As POSIX allows.
  std::optional<Fault> fault = ReadZone(name, zone);
  if (fault) {
    if (!fault->repair.empty()) fault->repair = absl::StrCat("CRON_TZ=", fault->repair, " ", rest);
    return fault;
  }
  fault = ReadWords(rest, rule);
  if (fault && !fault->repair.empty()) {
    fault->repair = absl::StrCat("CRON_TZ=", name, " ", fault->repair);
  }
  return fault;
}

// The end of a message: the spelling that the repairs lead to, if they lead to one that works.
std::string Suggestion(std::string repair) {
  for (int round = 0; round < kMostRepairs && !repair.empty(); ++round) {
    CalendarRule rule;
    absl::TimeZone zone;
    std::optional<Fault> fault = ReadExpression(repair, rule, zone);
    if (fault) {
      repair = std::move(fault->repair);
      continue;
    }
    repair = std::string(Unwrap(repair));
    std::replace_if(repair.begin(), repair.end(), absl::ascii_isspace, ' ');
    return repair.size() <= kLongestExpression ? absl::StrCat("; try \"", repair, "\"") : "";
  }
  return "";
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
  CalendarRule rule;
  const std::optional<cron::Fault> fault = cron::ReadExpression(text, rule, zone);
  if (!fault) return rule;
  return absl::InvalidArgumentError(fault->why + cron::Suggestion(fault->repair));
}

}  // namespace timer_thread::internal
