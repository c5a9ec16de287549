// Diagnosis: Stats, the hook for slow callbacks, and the two text forms.

#include <cstdio>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <utility>

#include "tests/support/support.h"
#include "timer_thread/calendar.h"
#include "timer_thread/idle_tracker.h"

namespace timer_thread {
namespace {

using std::chrono::nanoseconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

TEST(StatsTest, MeasuresLatenessAndBusyTime) {
  const auto timers = NewManual();
  timers->ScheduleAfter(10ms, [&] { timers->Advance(500ms); });
  timers->ScheduleAfter(20ms, WithDestructor(Nothing, [&] { timers->Advance(7ms); }));
  timers->ScheduleEvery(600ms, [&] { timers->Advance(1ms); });
  timers->Advance(1500ms);

  const Stats stats = timers->GetStats();
  EXPECT_THAT(stats, HasOutcomes({2, 0, 0, 1}));
  EXPECT_EQ(stats.periodic_runs, 2U);
  EXPECT_EQ(stats.busy_time, 509ms);
  EXPECT_EQ(stats.lateness.count(), 4U);
  EXPECT_EQ(stats.lateness.max(), 490ms);
  EXPECT_EQ(stats.lateness.CountUpTo(1ns), 3U);
  EXPECT_FALSE(stats.running);
}

TEST(StatsTest, NamesAStuckCallbackAndHowLongItHasRun) {
  Gate gate;
  Probe b;
  const auto timers = NewThread();
  const TimePoint start = Clock::now();
  const TimerId a = timers->ScheduleAt(start + 10ms, [&] { gate.Pass(); });
  timers->ScheduleAt(start + 20ms, b.MakeCallback());
  gate.entered.Wait();
  const TimePoint entered = Clock::now();
  std::this_thread::sleep_for(500ms);

  const RunningCallback running = timers->GetStats().running.value_or(RunningCallback());
  EXPECT_EQ(running.id, a);
  EXPECT_GE(running.since, start + 10ms);
  EXPECT_LE(running.since, entered);
  EXPECT_GE(running.elapsed, 500ms);
  EXPECT_LE(running.since + running.elapsed, Clock::now());
  EXPECT_EQ(b.runs, 0);

  gate.open.CountDown();
  Await([&] { return b.runs == 1; });
  EXPECT_GE(timers->GetStats().busy_time, 500ms);
  EXPECT_GE(timers->GetStats().lateness.max(), 490ms);
}

TEST(StatsTest, WithAnExecutorNamesTheOldestRunningCallback) {
  ThreadPool pool(4);
  Gate gates[4];
  std::vector<TimerId> ids;
  const auto timers = NewThread(WithExecutor(pool.executor()));
  for (Gate& gate : gates) {
    ids.push_back(timers->ScheduleAfter(0s, [&gate] { gate.Pass(); }));
    gate.entered.Wait();
  }
  const auto oldest_after_ending = [&](size_t i) {
    gates[i].open.CountDown();
    timers->CancelAndWait(ids[i]);
    return timers->GetStats().running.value_or(RunningCallback()).id;
  };
  EXPECT_EQ(oldest_after_ending(1), ids[0]);
  EXPECT_EQ(oldest_after_ending(3), ids[0]);
  EXPECT_EQ(oldest_after_ending(0), ids[2]);
  EXPECT_EQ(oldest_after_ending(2), TimerId());
}

TEST(StatsTest, NoCounterGoesBackUnderLoad) {
  const auto timers = NewThread({/*num_buckets=*/1, /*max_pending=*/1000});
  std::atomic<bool> done{false};
  RunThreads(3, [&](int thread) {
    while (thread != 0 && !done) {
      timers->ScheduleAfter(0s, kNothing);
      timers->Cancel(timers->ScheduleAfter(1us, kNothing));
    }
    if (thread != 0) return;
    Stats before;
    Await([&] {
      const Stats after = timers->GetStats();
      for (const auto counter : {&Stats::scheduled, &Stats::fired, &Stats::cancelled,
                                 &Stats::refused, &Stats::wakeups, &Stats::contended_locks}) {
        EXPECT_GE(after.*counter, before.*counter);
      }
      before = after;
      return after.fired > 5000 && after.contended_locks > 0 && after.cancelled > 0;
    });
    done = true;
  });
  timers->Stop();
  const Stats stats = timers->GetStats();
  EXPECT_EQ(stats.scheduled, stats.fired + stats.cancelled + stats.dropped);
}

TEST(SlowHookTest, ReportsEachRunThatExceedsTheThreshold) {
  std::vector<std::pair<TimerId, nanoseconds>> reports;
  std::unique_ptr<ManualScheduler> timers;
  SchedulerOptions options;
  options.slow_callback_threshold = 5ms;
  options.on_slow_run = [&](const RunningCallback& run) {
    reports.emplace_back(run.id, run.elapsed);
    timers->Advance(50ms);  // Must not be blamed on the next callback.
    EXPECT_FALSE(timers->GetStats().running);
    if (reports.size() != 2) timers->CancelAndWait(run.id);
  };
  timers = NewManual(options);
  const TimerId once = timers->ScheduleAfter(1ms, [&] { timers->Advance(5ms + 1ns); });
  timers->ScheduleAfter(2ms, [&] { timers->Advance(5ms); });
  const TimerId periodic = timers->ScheduleEvery(1s, [&] { timers->Advance(8ms); });
  timers->Jump(2ms);
  timers->Advance(1min);
  EXPECT_THAT(reports,
              ElementsAre(Pair(once, 5ms + 1ns), Pair(periodic, 8ms), Pair(periodic, 8ms)));
}

Stats Sample() {
  Stats stats;
  stats.scheduled = 140;
  stats.fired = 20;
  stats.cancelled = 30;
  stats.dropped = 40;
  stats.pending = 50;
  stats.periodic_runs = 6;
  stats.refused = 7;
  stats.wakeups = 8;
  stats.memory_bytes = 900;
  stats.contended_locks = ~uint64_t{0};
  stats.busy_time = 1500ms;
  stats.lateness.Record(1024ns);
  stats.lateness.Record(1025ns);
  stats.lateness.Record(1min);
  stats.running = {TimerId::FromValue(4242), TimePoint(), 250ms};
  stats.all_running = {*stats.running, {TimerId::FromValue(4343), TimePoint(), 100ms}};
  stats.takeovers = 9;
  stats.short_slice = true;
  return stats;
}

TEST(PrintTest, ShowsEveryFigure) {
  const std::string text = (std::ostringstream() << Sample()).str();
  for (const char* part :
       {"140 scheduled", "20 fired", "30 cancelled", "40 dropped", "50 pending", "6 periodic runs",
        "7 refused", "8 wake-ups", "900 bytes", "18446744073709551615 contended", "p50 1.152us",
        "max 1m", "1.5s in callbacks", "timer 4242 for 250ms", "timer 4343 for 100ms",
        "9 take-overs", "slice on"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT((std::ostringstream() << Stats()).str(), HasSubstr("nothing"));
}

template <class... Values>
std::string Printed(Values... values) {
  std::ostringstream out;
  ((out << values << ' '), ...);
  return out.str();
}

TEST(PrintTest, ShowsEnumsByName) {
  EXPECT_EQ(Printed(CancelResult::kCancelled, CancelResult::kRunning, CancelResult::kNotFound),
            "kCancelled kRunning kNotFound ");
  EXPECT_EQ(Printed(MissedTicks::kSkip, MissedTicks::kDelay, MissedTicks::kCatchUp),
            "kSkip kDelay kCatchUp ");
  EXPECT_EQ(Printed(QueueKind::kHeap, QueueKind::kTree, QueueKind::kList, QueueKind::kHashedWheel,
                    QueueKind::kHierarchicalWheel),
            "kHeap kTree kList kHashedWheel kHierarchicalWheel ");
  EXPECT_EQ(Printed(ShortMonth::kLastDay, ShortMonth::kSkip), "kLastDay kSkip ");
  EXPECT_EQ(Printed(CancelResult{3}, QueueKind{-1}, Calendar::Id{7}, IdleTracker::Handle{8}),
            "3 -1 7 8 ");
}

TEST(PrometheusTest, ExportsEveryFigure) {
  const std::string text = ToPrometheusText(Sample());
  const std::map<std::string, std::string> expected = {
      {"scheduled_total", "140"},
      {"fired_total", "20"},
      {"cancelled_total", "30"},
      {"dropped_total", "40"},
      {"pending", "50"},
      {"periodic_runs_total", "6"},
      {"refused_total", "7"},
      {"wakeups_total", "8"},
      {"memory_bytes", "900"},
      {"takeovers_total", "9"},
      {"short_slice", "1"},
      {"running_callbacks", "2"},
      {"contended_locks_total", "18446744073709551615"},
      {"busy_seconds_total", "1.500000000"},
      {"running_callback_seconds", "0.250000000"},
      {"lateness_seconds_sum", "60.000002049"},
      {"lateness_seconds_count", "3"}};
  for (const auto& [metric, value] : expected) {
    std::ostringstream line;
    line << "\ntimer_thread_" << metric << "{scheduler=\"default\"} " << value << "\n";
    EXPECT_THAT(text, HasSubstr(line.str()));
  }
  for (const char* bucket : {"le=\"0.000001024\"} 1\n", "le=\"0.000004096\"} 2\n",
                             "le=\"17.179869184\"} 2\n", "le=\"+Inf\"} 3\n"}) {
    EXPECT_THAT(text, HasSubstr(bucket));
  }
}

// Each name, and the label value that it must become.
std::map<std::string, std::string> HostileNames() {
  return {
      {"", ""},
      {R"(a"b\c)", R"(a\"b\\c)"},
      {"x\"} 1\nforged_total 1\n#", R"(x\"} 1\nforged_total 1\n#)"},
      {"%s{},=\t\r", "%s{},=\t\r"},
      {std::string("a\0b", 3), std::string("a\0b", 3)},
      {"\xC3\xA9\xE2\x82\xAC\xF0\x9F\x95\x90", "\xC3\xA9\xE2\x82\xAC\xF0\x9F\x95\x90"},
      {"\x80\xFF", R"(\\x80\\xFF)"},
      {R"(\x80\xFF)", R"(\\x5Cx80\\x5CxFF)"},
      {R"(C:\xfiles\x41)", R"(C:\\xfiles\\x41)"},
      {"cut\xE2\x82", R"(cut\\xE2\\x82)"},
      {"\xC3\"", R"(\\xC3\")"},
      {"overlong\xC0\x80", R"(overlong\\xC0\\x80)"},
      {"overlong\xE0\x9F\xBF", R"(overlong\\xE0\\x9F\\xBF)"},
      {"overlong\xF0\x8F\xBF\xBF", R"(overlong\\xF0\\x8F\\xBF\\xBF)"},
      {"surrogate\xED\xA0\x80", R"(surrogate\\xED\\xA0\\x80)"},
      {"too high\xF4\x90\x80\x80", R"(too high\\xF4\\x90\\x80\\x80)"},
  };
}

TEST(PrometheusTest, AnyNameStaysText) {
  for (const auto& [name, label] : HostileNames()) {
    EXPECT_THAT(ToPrometheusText(Sample(), name),
                HasSubstr("\ntimer_thread_pending{scheduler=\"" + label + "\"} 50\n"));
  }
}

TEST(PrometheusTest, NoTwoNamesShareALabel) {
  std::set<std::string> names = {""};
  for (int length = 0; length < 4; ++length) {
    for (const std::string& name : std::set(names)) {
      for (const char* piece : {"\xFF", "\\", "xFF", "x5C", "\n", "n"}) names.insert(name + piece);
    }
  }
  std::set<std::string> exports;
  for (const std::string& name : names) exports.insert(ToPrometheusText(Stats(), name));
  EXPECT_EQ(exports.size(), names.size());
}

#ifdef PROMTOOL
bool PromtoolAccepts(const std::string& text) {
  FILE* pipe = popen("'" PROMTOOL "' check metrics", "w");
  if (pipe == nullptr) return false;
  std::fwrite(text.data(), 1, text.size(), pipe);
  return pclose(pipe) == 0;
}

TEST(PrometheusTest, PromtoolAcceptsIt) {
  std::map<std::string, Stats> schedulers = {{"idle", NewManual()->GetStats()}};
  for (const auto& [name, label] : HostileNames()) schedulers[name] = Sample();
  EXPECT_TRUE(PromtoolAccepts(ToPrometheusText(schedulers)));
  EXPECT_FALSE(PromtoolAccepts("unescaped{scheduler=\"\"\"} 1\n"));
}
#endif

}  // namespace
}  // namespace timer_thread
