// Under a seccomp filter that kills the process: no file is opened, and no attribute is set again.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstddef>
#include <string>

#include "tests/support/process.h"
#include "tests/support/support.h"
#include "timer_thread/c_api.h"

namespace timer_thread {
namespace {

// For this thread, and those that it starts.
void KillOn(std::initializer_list<uint32_t> calls) {
  std::vector<sock_filter> code = {{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)}};
  for (const uint32_t call : calls) {
    code.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call});
    code.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_KILL_PROCESS});
  }
  code.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW});
  const sock_fprog program = {static_cast<uint16_t>(code.size()), code.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void ForbidFiles() {
  KillOn({SYS_openat});
#ifdef SYS_open
  KillOn({SYS_open});
#endif
}

// What systemd calls @resources, as far as it concerns a thread.
void ForbidResources() {
  KillOn({SYS_ioprio_set, SYS_sched_setaffinity, SYS_sched_setattr, SYS_sched_setparam,
          SYS_sched_setscheduler, SYS_setpriority});
}

void UseGlobal() {
  Scheduler& timers = TimerThread::Global();
  EXPECT_EQ(timers.Cancel(timers.ScheduleAfter(30s, kNothing)), CancelResult::kCancelled);
  RunOn(timers, [&] { EXPECT_TRUE(timers.GetStats().running); });
}

TEST(SandboxDeathTest, GlobalOpensNoFile) {
  InNewProcess([] {
    ForbidFiles();
    UseGlobal();
  });
}

TEST(SandboxDeathTest, GlobalSetsNoAttributeThatIsAlreadyRight) {
  InNewProcess([] {
    ForbidResources();
    UseGlobal();
  });
}

// The filter may also come after the threads have started.
TEST(SandboxDeathTest, ASpareThreadSetsNoAffinityUnderAFilter) {
  InNewProcess([] {
    Gate gate;
    ThreadOptions options = WithSpares(1);
    options.on_start = ForbidResources;
    const auto timers = NewThread({}, options);
    for (int i = 0; i < 20; ++i) RunOn(*timers, Linger);
    timers->ScheduleAfter(0s, [&] { gate.Pass(); });
    gate.entered.Wait();
    RunOn(*timers, Nothing);
    gate.open.CountDown();
    EXPECT_FALSE(timers->GetStats().short_slice);
  });
}

ManualScheduler* clock_to_move = nullptr;
void TakeASecond() { clock_to_move->Advance(1s); }

// Runs `callback` as a slow one, and returns the name that the hook gets.
class SlowRuns {
 public:
  SlowRuns() {
    SchedulerOptions options;
    options.on_slow_run = [this](const RunningCallback& run) { name_ = run.name; };
    timers_ = NewManual(options);
    clock_to_move = timers_.get();
  }

  template <class F>
  std::string NameOf(F callback) {
    timers_->ScheduleAfter(0s, std::move(callback));
    timers_->Advance(0s);
    return std::exchange(name_, "");
  }

 private:
  std::string name_;
  std::unique_ptr<ManualScheduler> timers_;
};

TEST(SandboxDeathTest, NamingAWrappedCallableReadsNoSymbols) {
  InNewProcess([] {
    SlowRuns runs;
    ForbidFiles();
    EXPECT_THAT(runs.NameOf(Callback([] { TakeASecond(); })), testing::HasSubstr("AnyInvocable"));
    EXPECT_THAT(runs.NameOf(std::function<void()>(TakeASecond)), testing::HasSubstr("function"));
  });
}

TEST(SandboxDeathTest, AFunctionIsLookedUpOnce) {
  InNewProcess([] {
    SlowRuns runs;
    EXPECT_THAT(runs.NameOf(TakeASecond), testing::HasSubstr("TakeASecond"));
    ForbidFiles();
    KillOn({SYS_read, SYS_pread64});
    EXPECT_THAT(runs.NameOf(TakeASecond), testing::HasSubstr("TakeASecond"));
  });
}

TEST(SandboxDeathTest, WithNoMappingToBeHadAFunctionGoesUnnamedUntilThereIsOne) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer needs mappings of its own";
  InNewProcess([] {
    SlowRuns runs;
    runs.NameOf([] { TakeASecond(); });  // The scheduler takes its own memory.
    rlimit usual = {};
    ASSERT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
    const rlimit none = {0, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &none), 0);
    const std::string name = runs.NameOf(TakeASecond);
    ASSERT_EQ(setrlimit(RLIMIT_AS, &usual), 0);
    EXPECT_EQ(name, "");
    EXPECT_THAT(runs.NameOf(TakeASecond), testing::HasSubstr("TakeASecond"));
  });
}

TEST(SandboxDeathTest, StatsOfTheCInterfaceLookUpNoName) {
  InNewProcess([] {
    tt_scheduler* timers = nullptr;
    ASSERT_EQ(tt_create_pollable(nullptr, &timers, nullptr, 0), TT_OK);
    const tt_callback look = [](void* own) {
      EXPECT_NE(tt_get_stats(static_cast<tt_scheduler*>(own)).running_id, 0U);
    };
    ForbidFiles();
    tt_schedule_after(timers, 0, look, timers, nullptr);
    EXPECT_EQ(tt_run_due(timers, 1), 1U);
    tt_destroy(timers);
  });
}

}  // namespace
}  // namespace timer_thread
