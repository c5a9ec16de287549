// The Prometheus text export of Stats.

#include <algorithm>
#include <utility>
#include <vector>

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

class Exporter {
 public:
  explicit Exporter(const std::map<std::string, Stats>& schedulers) {
    for (const auto& [name, stats] : schedulers) series_.emplace_back(Label(name), &stats);
  }

  // `value` is a member of Stats, or a function of it.
  template <class Value>
  void Add(const char* type, const char* metric, const char* help, Value value) {
    Header(type, metric, help);
    for (const auto& [label, stats] : series_) Sample(metric, label, std::invoke(value, *stats));
  }

  void AddLateness() {
    Header("histogram", "lateness_seconds", "Time from a deadline to the start of its callback.");
    for (const auto& [label, stats] : series_) {
      const Histogram& lateness = stats->lateness;
      for (int power = 10; power <= 34; power += 2) {  // About 1 us to 17 s.
        const std::chrono::nanoseconds edge(int64_t{1} << power);
        Sample("lateness_seconds_bucket", absl::StrCat(label, ",le=\"", Seconds(edge), "\""),
               lateness.CountUpTo(edge));
      }
      Sample("lateness_seconds_bucket", label + ",le=\"+Inf\"", lateness.count());
      Sample("lateness_seconds_sum", label, Seconds(lateness.sum()));
      Sample("lateness_seconds_count", label, lateness.count());
    }
  }

  const std::string& text() const { return text_; }

 private:
  void Header(const char* type, const char* metric, const char* help) {
    absl::StrAppend(&text_, "# HELP timer_thread_", metric, " ", help, "\n# TYPE timer_thread_",
                    metric, " ", type, "\n");
  }

  void Sample(const char* metric, const std::string& labels, const absl::AlphaNum& value) {
    absl::StrAppend(&text_, "timer_thread_", metric, "{", labels, "} ", value, "\n");
  }

  std::vector<std::pair<std::string, const Stats*>> series_;
  std::string text_;
};

}  // namespace

std::string ToPrometheusText(const std::map<std::string, Stats>& schedulers) {
  Exporter out(schedulers);
  out.Add("counter", "scheduled_total", "Timers accepted.", &Stats::scheduled);
  out.Add("counter", "fired_total", "One-shot timers that started.", &Stats::fired);
  out.Add("counter", "cancelled_total", "Timers cancelled.", &Stats::cancelled);
  out.Add("counter", "dropped_total", "Timers dropped by Stop or the executor.", &Stats::dropped);
  out.Add("counter", "refused_total", "Timers refused.", &Stats::refused);
  out.Add("counter", "periodic_runs_total", "Runs of periodic timers.", &Stats::periodic_runs);
  out.Add("counter", "wakeups_total", "Wake-ups of the driving thread.", &Stats::wakeups);
  out.Add("counter", "takeovers_total", "Take-overs by spare threads.", &Stats::takeovers);
  out.Add("counter", "contended_locks_total", "Buckets found locked.", &Stats::contended_locks);
  out.Add("counter", "busy_seconds_total", "Time spent in callbacks.",
          [](const Stats& stats) { return Seconds(stats.busy_time); });
  out.Add("gauge", "pending", "Timers now pending.", &Stats::pending);
  out.Add("gauge", "memory_bytes", "Memory held by the scheduler.", &Stats::memory_bytes);
  out.Add("gauge", "short_slice", "1 if the timer thread has the short time slice.",
          [](const Stats& stats) { return stats.short_slice ? 1 : 0; });
  out.Add("gauge", "running_callbacks", "Callbacks in progress.",
          [](const Stats& stats) { return stats.all_running.size(); });
  out.Add("gauge", "running_callback_seconds", "Age of the oldest running callback, or 0.",
          [](const Stats& stats) {
            return Seconds(stats.running.value_or(RunningCallback()).elapsed);
          });
  out.Add("gauge", "overdue_seconds", "Age of the oldest due timer that has not started, or 0.",
          [](const Stats& stats) { return Seconds(stats.overdue); });
  out.AddLateness();
  return out.text();
}

std::string ToPrometheusText(const Stats& stats, std::string_view name) {
  return ToPrometheusText(std::map<std::string, Stats>{{std::string(name), stats}});
}

}  // namespace timer_thread
