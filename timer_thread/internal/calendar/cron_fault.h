// Not public. Why a cron expression is refused.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_CRON_FAULT_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_CRON_FAULT_H_

#include <cstddef>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace timer_thread::internal::cron {

struct Fault {
  std::string why;

  // What the writer may have meant, in place of all the text that was read; or empty. It is a
  // guess, and is shown only once it has been parsed.
  std::string repair = {};
};

// Short, and safe to write to a log.
inline std::string Quoted(absl::string_view text) {
  constexpr size_t kShown = 40;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kShown)),
                      text.size() > kShown ? "...\"" : "\"");
}

}  // namespace timer_thread::internal::cron

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_CRON_FAULT_H_
