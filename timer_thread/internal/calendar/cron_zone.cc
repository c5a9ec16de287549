#include "timer_thread/internal/calendar/cron_zone.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace timer_thread::internal::cron {
namespace {

constexpr size_t kLongestZoneName = 64;

// Abseil takes a name for a path, and gives "file:", "libc:" and "localtime" meanings of their own.
// No such name has the form that all those of the database have: parts that start with a capital,
// and hold no dot and no colon.
bool HasTheFormOfAZone(absl::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '-' || c == '+';
  };
  for (const absl::string_view part : absl::StrSplit(name, '/')) {
    if (part.empty() || !absl::ascii_isupper(static_cast<unsigned char>(part[0]))) return false;
    if (!std::all_of(part.begin(), part.end(), allowed)) return false;
  }
  return name.size() <= kLongestZoneName;
}

// As the database spells most names.
std::string Capitalized(absl::string_view name) {
  std::string result = absl::AsciiStrToLower(name);
  bool starts_word = true;
  for (char& c : result) {
    const auto byte = static_cast<unsigned char>(c);
    if (starts_word) c = absl::ascii_toupper(byte);
    starts_word = !absl::ascii_isalpha(byte);
  }
  return absl::StrReplaceAll(result, {{" ", "_"}, {"Utc", "UTC"}, {"Gmt", "GMT"}, {"Us/", "US/"}});
}

}  // namespace

std::optional<Fault> ReadZone(absl::string_view name, absl::TimeZone& zone) {
  absl::TimeZone loaded;
  if (HasTheFormOfAZone(name) && absl::LoadTimeZone(std::string{name}, &loaded)) {
    zone = loaded;
    return std::nullopt;
  }
  constexpr absl::string_view kAdvice = "; give a name such as Europe/Paris or UTC";
  if (name.empty()) return Fault{absl::StrCat("the time zone is empty", kAdvice)};
  const std::string subject = absl::StrCat("the time zone ", Quoted(name));
  if (absl::StartsWith(name, "/") || absl::StartsWith(name, "file:") ||
      absl::StrContains(name, "./")) {
    constexpr absl::string_view kFolder = "zoneinfo/";
    const size_t at = name.rfind(kFolder);
    return Fault{
        absl::StrCat(subject, " is a path", kAdvice),
        at == absl::string_view::npos ? "" : std::string{name.substr(at + kFolder.size())}};
  }
  const std::string usual = Capitalized(name);
  return Fault{absl::StrCat(subject, " is not in this system's time zone database", kAdvice),
               usual == name ? "" : usual};
}

}  // namespace timer_thread::internal::cron
