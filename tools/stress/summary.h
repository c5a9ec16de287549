// The result of a run, as text or as JSON.

#ifndef TOOLS_STRESS_SUMMARY_H_
#define TOOLS_STRESS_SUMMARY_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "tools/stress/tally.h"
#include "tools/stress/watchdog.h"

namespace timer_thread::stress {

// The peaks of a size in the first third of a run, and after it.
struct Trend {
  // The allowance is for peaks that are rare, and so tend to come late.
  bool flat() const { return late <= early + early / 4 + 2'000'000; }

  uint64_t early = 0;
  uint64_t late = 0;
};

struct Summary {
  std::string ToText() const {
    std::string text = absl::StrFormat("seed %d, %.1f s, %.2f million operations a second\n", seed,
                                       seconds, rate() / 1e6);
    for (size_t i = 0; i < kCounters; ++i) {
      absl::StrAppendFormat(&text, "  %-22s%14d\n", kCounterNames[i], counts[i]);
    }
    text += Line("lasting scheduler", scheduler_bytes) + Line("resident size", resident_bytes);
    if (!violation) return text + "PASSED: no violation\n";
    return text + absl::StrFormat("FAILED: %s: %s\n", violation->check, violation->detail);
  }

  std::string ToJson() const {
    std::string json = absl::StrFormat(
        R"({"seed": %d, "seconds": %.3f, "operations_per_second": %.0f, "counts": {)", seed,
        seconds, rate());
    for (size_t i = 0; i < kCounters; ++i) {
      absl::StrAppendFormat(&json, R"(%s"%s": %d)", i == 0 ? "" : ", ", kCounterNames[i],
                            counts[i]);
    }
    absl::StrAppendFormat(&json, R"(}, "memory": {"scheduler_bytes": %s, "resident_bytes": %s}, )",
                          Object(scheduler_bytes), Object(resident_bytes));
    if (!violation) return json + "\"violation\": null}\n";
    const std::string detail =
        absl::StrReplaceAll(violation->detail, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
    return json + absl::StrFormat("\"violation\": {\"check\": \"%s\", \"detail\": \"%s\"}}\n",
                                  violation->check, detail);
  }

  uint64_t seed = 0;
  double seconds = 0;
  Counts counts{};
  Trend scheduler_bytes;
  Trend resident_bytes;
  std::optional<Violation> violation;

 private:
  double rate() const { return static_cast<double>(counts[kOperations]) / seconds; }

  static std::string Line(const char* name, const Trend& trend) {
    return absl::StrFormat(
        "%-18s %.1f MB early, %.1f MB late: %s\n", name, static_cast<double>(trend.early) / 1e6,
        static_cast<double>(trend.late) / 1e6, trend.flat() ? "flat" : "growing");
  }

  static std::string Object(const Trend& trend) {
    return absl::StrFormat(R"({"early": %d, "late": %d, "flat": %s})", trend.early, trend.late,
                           trend.flat() ? "true" : "false");
  }
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_SUMMARY_H_
