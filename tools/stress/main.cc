// The stress tool. One thread runs the rounds, while the main thread watches and reports.

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/strings/str_format.h"
#include "tools/stress/faults.h"
#include "tools/stress/groups.h"
#include "tools/stress/summary.h"
#include "tools/stress/trial.h"

namespace timer_thread::stress {
namespace {

// A shorter run is still warming up, so its memory is shown but not judged.
constexpr double kSecondsToJudgeMemory = 60;

// Inserting into the list takes linear time, so more timers would leave little else tested.
constexpr uint32_t kMostTimersDrawnForList = 4096;

uint64_t ResidentBytes() {
#ifdef __GLIBC__
  // What earlier rounds freed is not growth. A fixed threshold makes each arena give back its top.
  if (!kSanitized && mallopt(M_TRIM_THRESHOLD, 128 * 1024) != 0) malloc_trim(0);
#endif
  uint64_t total_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

Setup FirstSetup(const Flags& flags) {
  return {flags.drivers[0],      flags.queues[0], flags.executors[0],
          flags.buckets[0],      flags.timers[0], flags.max_pending_percents[0],
          flags.spare_threads[0]};
}

Setup DrawSetup(const Flags& flags, Random& random) {
  Setup setup = {random.Pick(flags.drivers),      random.Pick(flags.queues),
                 random.Pick(flags.executors),    random.Pick(flags.buckets),
                 random.Pick(flags.timers),       random.Pick(flags.max_pending_percents),
                 random.Pick(flags.spare_threads)};
  if (setup.queue == QueueKind::kList && setup.timers > kMostTimersDrawnForList) {
    setup.timers = *std::min_element(flags.timers.begin(), flags.timers.end());
  }
  return setup;
}

// Large enough to give memory back, and with few buckets, which keep theirs.
Setup DrawSwingingSetup(const Flags& flags, Random& random) {
  Setup setup = DrawSetup(flags, random);
  if (setup.queue == QueueKind::kList) setup.queue = QueueKind::kHeap;
  setup.buckets = 1 + random.Below(8);
  setup.timers = 200'000;
  setup.max_pending_percent = 0;
  return setup;
}

class Run {
 public:
  explicit Run(const Flags& flags) : flags_(flags), watchdog_(flags.hang_seconds) {}

  // Ends the process with status 1 after a violation.
  void Watch() {
    std::thread rounds([this] { RunRounds(); });
    const Seconds interval(std::clamp(flags_.seconds / 10, 1.0, 10.0));
    for (Seconds next = interval; watchdog_.Tick();) {
      if (Elapsed() < next) continue;
      PrintProgress();
      next = Elapsed() + interval;
    }

    const std::lock_guard lock(mutex_);
    summary_.seed = flags_.seed;
    summary_.seconds = Elapsed().count();
    summary_.counts = tally_.Read();
    summary_.violation = watchdog_.violation();
    std::cout << (flags_.json ? summary_.ToJson() : summary_.ToText()) << std::flush;
    if (summary_.violation) {
      PrintState();
      std::_Exit(1);  // Threads are stuck, or still using what exit would destroy.
    }
    rounds.join();
  }

 private:
  Seconds Elapsed() const { return Clock::now() - start_; }

  void RunRounds() {
    Random random(flags_.seed);
    auto lasting = NewTrial(FirstSetup(flags_), random);
    const Seconds length(std::min(flags_.round_seconds, flags_.seconds / 6));
    do {
      SetCurrent(lasting.get());
      const uint64_t scheduler_bytes = lasting->RunRound(length);
      StopAndDestroy(RunFreshTrial(length, random));
      RunGroups(length / 8, random);
      if (flags_.Injects(Fault::kSwing)) TakeSwingingTurn(length, random);
      RecordMemory(scheduler_bytes);
    } while (Elapsed().count() < flags_.seconds);
    StopAndDestroy(std::move(lasting));
    if (swinging_ != nullptr) StopAndDestroy(std::move(swinging_));
    JudgeMemory();
    watchdog_.Finish();
  }

  std::unique_ptr<Trial> NewTrial(const Setup& setup, Random& random) {
    watchdog_.Beat("creating a scheduler");
    return std::make_unique<Trial>(flags_, setup, random.Next(), tally_, watchdog_);
  }

  std::unique_ptr<Trial> RunFreshTrial(Seconds length, Random& random) {
    auto trial = NewTrial(DrawSetup(flags_, random), random);
    SetCurrent(trial.get());
    trial->RunRound(length);
    return trial;
  }

  void RunGroups(Seconds length, Random& random) {
    const Setup setup = DrawSetup(flags_, random);
    {
      const std::lock_guard lock(mutex_);
      setup_ = setup.ToString();
    }
    LoadGroups(flags_, setup, length, random, tally_, watchdog_);
  }

  // A scheduler swings three times, so that it takes back what it gave. On real time a swing takes
  // half a minute, so three schedulers in four are on virtual time, if the flags allow it.
  void TakeSwingingTurn(Seconds length, Random& random) {
    if (time_swinging_ > Elapsed() / 3) return;
    const TimePoint began = Clock::now();
    if (swinging_ == nullptr) {
      Setup setup = DrawSwingingSetup(flags_, random);
      const auto manual = std::find(flags_.drivers.begin(), flags_.drivers.end(), Driver::kManual);
      if (swings_ % 12 != 9 && manual != flags_.drivers.end()) setup.driver = *manual;
      swinging_ = NewTrial(setup, random);
    }
    SetCurrent(swinging_.get());
    if (swinging_->Swing(length) && ++swings_ % 3 == 0) StopAndDestroy(std::move(swinging_));
    time_swinging_ += Clock::now() - began;
  }

  void StopAndDestroy(std::unique_ptr<Trial> trial) {
    SetCurrent(trial.get());
    trial->Stop();
    SetCurrent(nullptr);
  }

  void SetCurrent(Trial* trial) {
    const std::lock_guard lock(mutex_);
    current_ = trial;
    if (trial != nullptr) setup_ = trial->setup().ToString();
  }

  // The first sample is always early and the last always late, however few there are.
  void RecordMemory(uint64_t scheduler_bytes) {
    const std::lock_guard lock(mutex_);
    const bool early = Elapsed().count() < flags_.seconds / 3;
    const auto record = [early](Trend& trend, uint64_t bytes) {
      if (early || trend.early == 0) trend.early = std::max(trend.early, bytes);
      if (!early) trend.late = std::max(trend.late, bytes);
    };
    record(summary_.scheduler_bytes, scheduler_bytes);
    record(summary_.resident_bytes, ResidentBytes());
  }

  void JudgeMemory() {
    if (flags_.seconds < kSecondsToJudgeMemory) return;
    if (!summary_.scheduler_bytes.flat()) watchdog_.Fail("memory", "the lasting scheduler grew");
    // The sanitizers keep freed memory, and a history of threads.
    if (!summary_.resident_bytes.flat() && !kSanitized) {
      watchdog_.Fail("memory", "the resident size grew");
    }
  }

  void PrintProgress() {
    const Counts counts = tally_.Read();
    const std::lock_guard lock(mutex_);
    const auto megabytes = [](const Trend& trend) {
      return static_cast<double>(std::max(trend.early, trend.late)) / 1e6;
    };
    std::cerr << absl::StrFormat(
        "%6.0f s %13d operations %6d rounds   peak MB: scheduler %.1f, resident %.1f\n",
        Elapsed().count(), counts[kOperations], counts[kRounds],
        megabytes(summary_.scheduler_bytes), megabytes(summary_.resident_bytes));
  }

  void PrintState() {
    std::cerr << "in round " << summary_.counts[kRounds] + 1 << " of --seed=" << flags_.seed
              << " --threads=" << flags_.threads << ", with " << setup_ << "\n";
    if (current_ == nullptr) return;
    std::cerr << current_->DescribeLedger();
    alarm(5);  // Ends the process if the library is too stuck to give its Stats.
    std::cerr << current_->GetStats();
  }

  const Flags& flags_;
  const TimePoint start_ = Clock::now();
  Watchdog watchdog_;
  Tally tally_;

  std::unique_ptr<Trial> swinging_;
  int swings_ = 0;
  Seconds time_swinging_{0};

  std::mutex mutex_;
  Trial* current_ = nullptr;
  std::string setup_;  // Of the latest trial.
  Summary summary_;
};

}  // namespace
}  // namespace timer_thread::stress

int main(int argc, char** argv) {
  namespace stress = timer_thread::stress;
  const stress::Flags flags = stress::Flags::Parse(argc, argv);
  if (flags.Injects(stress::Fault::kFreeze)) {
    if (const absl::Status status = stress::HideFromJobControl(); !status.ok()) {
      std::cerr << "ERROR: " << status << "\n";
      return 1;
    }
  }
  stress::Run(flags).Watch();
}
