// An installed brpc on our timer. Built once for each of its libraries.

#include <brpc/channel.h>
#include <brpc/server.h>
#include <bthread/bthread.h>
#include <bthread/countdown_event.h>
#include <bthread/timer_thread.h>
#include <bthread/unstable.h>
#include <butil/fd_guard.h>
#include <bvar/variable.h>
#include <gflags/gflags.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <future>
#include <string>
#include <vector>

#include "tests/integrations/brpc/seccomp.h"
#include "tests/support/support.h"

namespace bthread {
DECLARE_uint32(brpc_timer_num_buckets);
DECLARE_bool(brpc_timer_short_slice);
}  // namespace bthread

extern "C" void StuckBrpcCallback(void* gate) { static_cast<timer_thread::Gate*>(gate)->Pass(); }

namespace timer_thread {
namespace {

using testing::HasSubstr;

std::string Text(const std::string& name) { return bvar::Variable::describe_exposed(name); }
double Number(const std::string& name) { return std::atof(Text(name).c_str()); }

timespec Soon() { return butil::milliseconds_from_now(1); }

void CountDown(void* latch) { static_cast<Latch*>(latch)->CountDown(); }
void Ignore(void* /*argument*/) {}

void ParseFlags(std::vector<std::string> words) {
  words.insert(words.begin(), "server");
  std::vector<char*> pointers;
  pointers.reserve(words.size());
  for (std::string& word : words) pointers.push_back(word.data());
  int argc = static_cast<int>(pointers.size());
  char** argv = pointers.data();
  GFLAGS_NAMESPACE::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/false);
}

// For what must precede the global timer thread. `body` ends its process with 0 if all is well.
void InANewProcess(const std::function<bool()>& body, const char* on_stderr = "") {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(body() ? 0 : 1), testing::ExitedWithCode(0), on_stderr);
}

TEST(BrpcTest, ItsThreeFlagsParse) {
  InANewProcess([] {
    ParseFlags({"-brpc_timer_num_buckets=32", "-brpc_timer_heap_sweep_min_size=1",
                "-brpc_timer_max_wakeup_interval_ms=10"});
    return bthread::FLAGS_brpc_timer_num_buckets == 32;
  });
}

TEST(BrpcTest, AFlagsValidatorMayStartTheTimerThread) {
  InANewProcess([] {
    ParseFlags({"-bthread_current_tag=0"});
    return bthread::get_global_timer_thread() != nullptr;
  });
}

TEST(BrpcTest, TheNumberOfBucketsIsHonoured) {
  InANewProcess([] {
    ParseFlags({"-brpc_timer_num_buckets=1024"});
    bthread::get_or_create_global_timer_thread();
    bthread::TimerThreadOptions options;
    options.num_buckets = 1;
    options.bvar_prefix = "one";
    bthread::TimerThread one;
    one.start(&options);
    return Number("bthread_timer_memory_bytes") >= Number("one_memory_bytes") + 1023 * 64;
  });
}

TEST(BrpcTest, ABadNumberOfBucketsIsNamed) {
  for (const uint32_t buckets : {0U, 1025U}) {
    InANewProcess(
        [&] {
          bthread::FLAGS_brpc_timer_num_buckets = buckets;
          return bthread::get_or_create_global_timer_thread() == nullptr;
        },
        "num_buckets is");
  }
}

TEST(BrpcTest, TheWakeIntervalIsAFlag) {
  InANewProcess([] {
    ParseFlags({"-brpc_timer_min_wake_interval_us=3600000000"});
    Await([] {
      bthread::get_or_create_global_timer_thread()->schedule(Ignore, nullptr, Soon());
      Linger();
      return Number("bthread_timer_overdue_us") > 1'000'000;
    });
    return true;
  });
}

// 0 before Linux 6.12.
uint64_t SliceOfThisThread() {
  uint64_t attributes[6] = {};  // A sched_attr, whose fourth word is sched_runtime.
  syscall(SYS_sched_getattr, 0, attributes, sizeof attributes, 0);
  return attributes[3];
}

class BrpcSliceTest : public testing::Test {
 protected:
  void SetUp() override {
    if (SliceOfThisThread() == 0) GTEST_SKIP() << "this kernel has no slice for each thread";
  }

  static bool TimerThreadHasAShortSlice() {
    static std::promise<uint64_t> slice;
    const auto read_slice = [](void* /*argument*/) { slice.set_value(SliceOfThisThread()); };
    bthread::get_or_create_global_timer_thread()->schedule(read_slice, nullptr, Soon());
    return slice.get_future().get() < SliceOfThisThread();
  }

  // As in a container. The filter ends with the thread.
  static void InAProcessThatStartsUnderAFilter(uint32_t action, const std::function<bool()>& body) {
    std::thread([&] {
      InstallSeccompFilter(SYS_sched_setattr, action);
      InANewProcess(body);
    }).join();
  }

  // Has a timer callback start brpc's workers, and returns how many have a short slice.
  static int WorkersWithAShortSlice() {
    static const uint64_t usual = SliceOfThisThread();
    static std::atomic<int> started{0};
    static std::atomic<int> shortened{0};
    bthread_set_tagged_worker_startfn([](bthread_tag_t /*tag*/) {
      if (SliceOfThisThread() != usual) ++shortened;
      ++started;
    });
    ParseFlags({"-bthread_min_concurrency=4", "-bthread_concurrency=16"});
    const auto start_bthreads = [](void* /*argument*/) {
      const auto block_a_worker = [](void* /*argument*/) -> void* {
        std::this_thread::sleep_for(kPatience);
        return nullptr;
      };
      bthread_t id = 0;
      for (int i = 0; i < 64; ++i) bthread_start_background(&id, nullptr, block_a_worker, nullptr);
    };
    bthread_timer_t id = 0;
    bthread_timer_add(&id, Soon(), start_bthreads, nullptr);
    Await([] { return started >= 16; });
    return shortened;
  }
};

TEST_F(BrpcSliceTest, IsAFlag) {
  for (const bool on : {false, true}) {
    InANewProcess([on] {
      ParseFlags({on ? "-brpc_timer_short_slice" : "-nobrpc_timer_short_slice"});
      return TimerThreadHasAShortSlice() == on;
    });
  }
}

TEST_F(BrpcSliceTest, IsOnByDefaultOnlyWithNoFilter) {
  InANewProcess([] { return TimerThreadHasAShortSlice() == (prctl(PR_GET_SECCOMP) == 0); });
  const auto is_off = [] { return WorkersWithAShortSlice() == 0 && !TimerThreadHasAShortSlice(); };
  InANewProcess([&] {
    InstallSeccompFilter(SYS_sched_setattr, SECCOMP_RET_KILL_PROCESS);
    return is_off();
  });
  InAProcessThatStartsUnderAFilter(SECCOMP_RET_KILL_PROCESS, is_off);
}

TEST_F(BrpcSliceTest, CanBeSetInCodeUnderAFilter) {
  for (const bool on : {false, true}) {
    InAProcessThatStartsUnderAFilter(SECCOMP_RET_ALLOW, [on] {
      bthread::FLAGS_brpc_timer_short_slice = on;
      return TimerThreadHasAShortSlice() == on;
    });
  }
}

TEST_F(BrpcSliceTest, CanBeSetUnderAFilterThatTheProgramInstalls) {
  InANewProcess([] {
    InstallSeccompFilter(SYS_sched_setattr, SECCOMP_RET_ALLOW);
    ParseFlags({"-brpc_timer_short_slice", "-bthread_current_tag=0"});
    return TimerThreadHasAShortSlice();
  });
}

TEST_F(BrpcSliceTest, IsNotInheritedByWorkers) {
  InANewProcess([] { return WorkersWithAShortSlice() == 0; });
  InAProcessThatStartsUnderAFilter(SECCOMP_RET_ALLOW, [] {
    ParseFlags({"-brpc_timer_short_slice"});
    return WorkersWithAShortSlice() == 0 && TimerThreadHasAShortSlice();
  });
}

TEST(BrpcTest, ItsStartHookRunsFirstOnTheTimerThread) {
  InANewProcess([] {
    static thread_local bool hooked = false;
    bthread_set_worker_startfn([] { hooked = true; });
    const auto check = [](void* /*argument*/) {
      const pthread_t timer_thread = bthread::get_global_timer_thread()->thread_id();
      _exit(hooked && pthread_equal(timer_thread, pthread_self()) != 0 ? 0 : 1);
    };
    bthread_timer_t id = 0;
    bthread_timer_add(&id, Soon(), check, nullptr);
    std::this_thread::sleep_for(kPatience);
    return false;
  });
}

TEST(BrpcTest, ItsThreeVariablesMove) {
  Await([] {
    bthread_timer_t id = 0;
    for (int i = 0; i < 10; ++i) {
      bthread_timer_add(
          &id, Soon(), [](void* /*argument*/) { SpinFor(10us); }, nullptr);
    }
    return Number("bthread_timer_scheduled_second") > 0 &&
           Number("bthread_timer_triggered_second") > 0 && Number("bthread_timer_usage") > 0;
  });
}

TEST(BrpcTest, VarsShowsAStuckTimerThread) {
  brpc::Server server;
  ASSERT_EQ(server.Start("127.0.0.1:0", nullptr), 0);
  brpc::ChannelOptions options;
  options.protocol = "http";
  options.timeout_ms = -1;
  brpc::Channel channel;
  ASSERT_EQ(channel.Init(server.listen_address(), &options), 0);
  const auto get_vars = [&] {
    brpc::Controller controller;
    controller.http_request().uri() = "/vars/bthread_timer*";
    channel.CallMethod(nullptr, &controller, nullptr, nullptr, nullptr);
    return controller.response_attachment().to_string();
  };
  ASSERT_THAT(get_vars(), HasSubstr("bthread_timer_overdue_us"));

  Gate gate;
  Latch victim;
  bthread_timer_t id = 0;
  ASSERT_EQ(bthread_timer_add(&id, Soon(), StuckBrpcCallback, &gate), 0);
  gate.entered.Wait();
  ASSERT_EQ(bthread_timer_add(&id, Soon(), CountDown, &victim), 0);
  Await([] {
    return Number("bthread_timer_overdue_us") >= 390'000 &&
           Number("bthread_timer_running_us") >= 390'000;
  });
  EXPECT_GE(Number("bthread_timer_pending"), 1);
  EXPECT_THAT(get_vars(), HasSubstr("bthread_timer_running : \"StuckBrpcCallback"));
  gate.open.CountDown();
  victim.Wait();
  Await([] { return Number("bthread_timer_lateness_max_us") >= 390'000; });
}

// A peer on loopback that listens, and answers nothing.
class SilentPeer {
 public:
  SilentPeer() {
    butil::EndPoint address;
    EXPECT_EQ(butil::str2endpoint("127.0.0.1:0", &address), 0);
    listener_.reset(butil::tcp_listen(address));
    EXPECT_EQ(butil::get_local_side(listener_, &address), 0);
    brpc::ChannelOptions options;
    options.protocol = "http";
    options.connect_timeout_ms = -1;
    EXPECT_EQ(channel_.Init(address, &options), 0);
  }

  bool CallTimesOut(int64_t timeout_ms) {
    brpc::Controller controller;
    controller.set_timeout_ms(timeout_ms);
    channel_.CallMethod(nullptr, &controller, nullptr, nullptr, nullptr);
    return controller.ErrorCode() == brpc::ERPCTIMEDOUT;
  }

 private:
  butil::fd_guard listener_;
  brpc::Channel channel_;
};

TEST(BrpcTest, ACallsTimeoutIsOnOurTimer) {
  SilentPeer peer;

  // While our thread is held, the call cannot end.
  Gate gate;
  bthread_timer_t id = 0;
  ASSERT_EQ(bthread_timer_add(&id, Soon(), StuckBrpcCallback, &gate), 0);
  gate.entered.Wait();
  std::thread opener([&] {
    Await([] { return Number("bthread_timer_overdue_us") > 100'000; });
    gate.open.CountDown();
  });
  EXPECT_TRUE(peer.CallTimesOut(20));
  EXPECT_TRUE(gate.passed);
  opener.join();
}

TEST(BrpcSpareTest, ACallTimesOutBesideAStuckCallback) {
  InANewProcess([] {
    ParseFlags({"-brpc_timer_spare_threads=1"});
    static Gate gate;
    bthread_timer_t id = 0;
    bthread_timer_add(&id, Soon(), StuckBrpcCallback, &gate);
    gate.entered.Wait();
    const bool timed_out = SilentPeer().CallTimesOut(20);
    Await([] { return Number("bthread_timer_takeovers") >= 1; });
    return timed_out && bthread_timer_del(id) == 1;
  });
}

TEST(BrpcSpareTest, SleepsWaitsAndCallsAllEndWhileCallbacksOverlap) {
  InANewProcess([] {
    ParseFlags({"-brpc_timer_spare_threads=3"});
    static SilentPeer peer;
    static std::atomic<int> faults{0};
    static std::atomic<int> blocked{0};
    static std::atomic<int> overlaps{0};
    const auto work = [](void* /*argument*/) -> void* {
      const auto block = [](void* /*argument*/) {
        if (++blocked > 1) ++overlaps;
        std::this_thread::sleep_for(300us);
        --blocked;
      };
      for (int round = 0; round < 20 || overlaps == 0; ++round) {
        bthread_timer_t id = 0;
        if (bthread_timer_add(&id, Soon(), block, nullptr) != 0) ++faults;
        if (bthread_usleep(1000) != 0) ++faults;
        if (bthread::CountdownEvent().timed_wait(Soon()) != ETIMEDOUT) ++faults;
        if (round == 10 && !peer.CallTimesOut(1)) ++faults;
      }
      return nullptr;
    };
    std::vector<bthread_t> bthreads(50);
    for (bthread_t& id : bthreads) bthread_start_background(&id, nullptr, work, nullptr);
    for (const bthread_t id : bthreads) bthread_join(id, nullptr);
    return faults == 0;
  });
}

TEST(BrpcSpareTest, AProgramsOwnTimerThreadHasNone) {
  InANewProcess([] {
    ParseFlags({"-brpc_timer_spare_threads=1"});
    static Gate gate;
    static bthread::TimerThread timers;
    timers.start(nullptr);
    timers.schedule(StuckBrpcCallback, &gate, Soon());
    gate.entered.Wait();
    const auto behind = timers.schedule(Ignore, nullptr, Soon());
    Linger();
    return timers.unschedule(behind) == 0;
  });
}

TEST(BrpcSpareTest, ABadCountIsNamed) {
  InANewProcess(
      [] {
        ParseFlags({"-brpc_timer_spare_threads=1000"});
        return bthread::get_or_create_global_timer_thread() == nullptr;
      },
      "spare_threads is 1000");
}

TEST(BrpcTest, ASleepIsNotShortAndCanBeInterrupted) {
  const auto sleep = [](void* microseconds) -> void* {
    const std::chrono::microseconds length(*static_cast<const uint32_t*>(microseconds));
    const auto end = std::chrono::floor<std::chrono::microseconds>(Clock::now()) + length - 1us;
    const bool slept = bthread_usleep(static_cast<uint64_t>(length.count())) == 0;
    EXPECT_EQ(slept, length < 1s);
    EXPECT_EQ(Clock::now() >= end, slept);
    return nullptr;
  };
  for (uint32_t microseconds : {1'000U, 3'600'000'000U}) {
    bthread_t sleeper = 0;
    ASSERT_EQ(bthread_start_background(&sleeper, nullptr, sleep, &microseconds), 0);
    if (microseconds > 1'000) {
      Linger();
      bthread_interrupt(sleeper);
    }
    bthread_join(sleeper, nullptr);
  }
}

TEST(BrpcTest, AProgramsOwnTimerThreadKeepsItsTimersAndFreesItsNamesWhenItStops) {
  bthread::TimerThreadOptions options;
  options.bvar_prefix = "own";
  bthread::TimerThread timers;
  EXPECT_EQ(timers.schedule(Ignore, nullptr, {0, 0}), bthread::TimerThread::INVALID_TASK_ID);
  ASSERT_EQ(timers.start(&options), 0);
  const auto id = timers.schedule(Ignore, nullptr, butil::seconds_from_now(3600));
  Await([] { return Text("own_pending") == "1"; });
  timers.stop_and_join();
  EXPECT_EQ(Text("own_pending"), "");
  EXPECT_EQ(timers.unschedule(id), 0);
}

}  // namespace
}  // namespace timer_thread
