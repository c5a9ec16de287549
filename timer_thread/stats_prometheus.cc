// The Prometheus text export of Stats.

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "timer_thread/stats.h"

namespace timer_thread {
namespace {

// The length of the well-formed UTF-8 sequence that starts `text`, or 0. One bad byte in a label
// makes Prometheus reject the whole scrape.
size_t Utf8Length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t point = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0) != 0x80) return 0;
    point = point << 6 | (next & 0x3FU);
  }
  const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return overlong || surrogate || point > 0x10FFFF ? 0 : length;
}

// Whether `text` starts with an escape that Label itself could write, such as \xFF. Label then
// escapes the backslash as \x5C, so that different names never get the same label.
bool LooksEscaped(std::string_view text) {
  if (text.size() < 4 || text.substr(0, 2) != "\\x") return false;
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const bool high_byte = kDigits.find(text[2], 8) != std::string_view::npos &&
                         kDigits.find(text[3]) != std::string_view::npos;
  return high_byte || text.substr(2, 2) == "5C";
}

std::string Label(std::string_view name) {
  std::string label = "scheduler=\"";
  while (!name.empty()) {
    const size_t length = Utf8Length(name);
    if (length == 0 || LooksEscaped(name)) {
      absl::StrAppendFormat(&label, "\\\\x%02X", static_cast<unsigned char>(name[0]));
    } else if (name[0] == '\n') {
      label += "\\n";
    } else {
      if (name[0] == '"' || name[0] == '\\') label += '\\';
      label += name.substr(0, length);
    }
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return label + '"';
}

std::string Seconds(std::chrono::duration<double> time) {
  return absl::StrFormat("%.9f", time.count());
}

}  // namespace

std::string ToPrometheusText(const std::map<std::string, Stats>& schedulers) {
  std::string text;
  const auto header = [&](const char* type, const char* metric, const char* help) {
    absl::StrAppend(&text, "# HELP timer_thread_", metric, " ", help, "\n# TYPE timer_thread_",
                    metric, " ", type, "\n");
  };
  const auto sample = [&](const char* metric, const std::string& labels, const auto& value) {
    absl::StrAppend(&text, "timer_thread_", metric, "{", labels, "} ", value, "\n");
  };
  // `value` is a member of Stats, or a function of it.
  const auto add = [&](const char* type, const char* metric, const char* help, auto value) {
    header(type, metric, help);
    for (const auto& [name, stats] : schedulers)
      sample(metric, Label(name), std::invoke(value, stats));
  };

  add("counter", "scheduled_total", "Timers accepted.", &Stats::scheduled);
  add("counter", "fired_total", "One-shot timers that started.", &Stats::fired);
  add("counter", "cancelled_total", "Timers cancelled.", &Stats::cancelled);
  add("counter", "dropped_total", "Timers dropped by Stop or the executor.", &Stats::dropped);
  add("counter", "refused_total", "Timers refused.", &Stats::refused);
  add("counter", "periodic_runs_total", "Runs of periodic timers.", &Stats::periodic_runs);
  add("counter", "wakeups_total", "Wake-ups of the driving thread.", &Stats::wakeups);
  add("counter", "takeovers_total", "Take-overs by spare threads.", &Stats::takeovers);
  add("counter", "contended_locks_total", "Buckets found locked.", &Stats::contended_locks);
  add("counter", "busy_seconds_total", "Time spent in callbacks.",
      [](const Stats& stats) { return Seconds(stats.busy_time); });
  add("gauge", "pending", "Timers now pending.", &Stats::pending);
  add("gauge", "memory_bytes", "Memory held by the scheduler.", &Stats::memory_bytes);
  add("gauge", "short_slice", "1 if the timer thread has the short time slice.",
      [](const Stats& stats) { return stats.short_slice ? 1 : 0; });
  add("gauge", "running_callbacks", "Callbacks in progress.",
      [](const Stats& stats) { return stats.all_running.size(); });
  add("gauge", "running_callback_seconds", "Age of the oldest running callback, or 0.",
      [](const Stats& stats) {
        return Seconds(stats.running.value_or(RunningCallback()).elapsed);
      });
  add("gauge", "overdue_seconds", "Age of the oldest due timer that has not started, or 0.",
      [](const Stats& stats) { return Seconds(stats.overdue); });

  header("histogram", "lateness_seconds", "Time from a deadline to the start of its callback.");
  for (const auto& [name, stats] : schedulers) {
    const std::string label = Label(name);
    for (int power = 10; power <= 34; power += 2) {  // About 1 us to 17 s.
      const std::chrono::nanoseconds edge(int64_t{1} << power);
      sample("lateness_seconds_bucket", absl::StrCat(label, ",le=\"", Seconds(edge), "\""),
             stats.lateness.CountUpTo(edge));
    }
    sample("lateness_seconds_bucket", label + ",le=\"+Inf\"", stats.lateness.count());
    sample("lateness_seconds_sum", label, Seconds(stats.lateness.sum()));
    sample("lateness_seconds_count", label, stats.lateness.count());
  }
  return text;
}

std::string ToPrometheusText(const Stats& stats, std::string_view name) {
  return ToPrometheusText(std::map<std::string, Stats>{{std::string(name), stats}});
}

}  // namespace timer_thread
