#include "timer_thread/integrations/grpc.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "tests/support/support.h"
#include "tools/examples/grpc_loopback.h"

namespace timer_thread {
namespace {

namespace ee = grpc_event_engine::experimental;
using ee::EventEngine;
using TaskHandle = EventEngine::TaskHandle;

int StatusOf(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

struct CountingClosure : EventEngine::Closure {
  void Run() override { ++runs; }
  std::atomic<int> runs{0};
};

// An inner engine with no threads. It keeps its jobs and timers until the test runs them.
class HeldEngine final : public EventEngine {
 public:
  size_t size() {
    const std::lock_guard lock(mutex_);
    return held_.size();
  }

  // Newest first, as gRPC's pool does.
  void RunAll() {
    std::unique_lock lock(mutex_);
    auto held = std::exchange(held_, {});
    lock.unlock();
    for (auto job = held.rbegin(); job != held.rend(); ++job) job->second();
  }

  TaskHandle RunAfter(Duration when, Callback closure) override {
    const std::lock_guard lock(mutex_);
    last_delay = when;
    held_[++last_key_] = std::move(closure);
    return {{last_key_, 0}};
  }
  TaskHandle RunAfter(Duration when, Closure* closure) override {
    return RunAfter(when, [closure] { closure->Run(); });
  }
  void Run(Callback closure) override {
    if (Gate* gate = in_run.exchange(nullptr)) gate->Pass();
    RunAfter(0s, std::move(closure));
  }
  void Run(Closure* closure) override { RunAfter(0s, closure); }
  bool Cancel(TaskHandle handle) override {
    const std::lock_guard lock(mutex_);
    return held_.erase(handle.keys[0]) == 1;
  }

  void* QueryExtension(absl::string_view id) override { return id == "held" ? this : nullptr; }
  bool IsWorkerThread() override { return true; }
  bool CancelConnect(ConnectionHandle handle) override { return handle.keys[0] == 7; }
  absl::StatusOr<std::unique_ptr<DNSResolver>> GetDNSResolver(
      const DNSResolver::ResolverOptions& options) override {
    return absl::UnimplementedError(options.dns_server);
  }
  absl::StatusOr<std::unique_ptr<Listener>> CreateListener(
      Listener::AcceptCallback, absl::AnyInvocable<void(absl::Status)>, const ee::EndpointConfig&,
      std::unique_ptr<ee::MemoryAllocatorFactory>) override {
    std::abort();
  }
  ConnectionHandle Connect(OnConnectCallback, const ResolvedAddress&, const ee::EndpointConfig&,
                           ee::MemoryAllocator, Duration) override {
    std::abort();
  }

  Duration last_delay{0};
  std::atomic<Gate*> in_run{nullptr};  // Holds the next call of Run.

 private:
  std::mutex mutex_;
  intptr_t last_key_ = 0;
  std::map<intptr_t, Callback> held_;
};

class GrpcHeldTest : public testing::Test {
 protected:
  std::shared_ptr<GrpcEventEngine> NewEngine(SchedulerOptions options = {},
                                             ThreadOptions thread = {}) {
    return GrpcEventEngine::Create(std::move(options), std::move(thread), inner_).value();
  }

  void AwaitJobs(size_t count) {
    Await([&] { return inner_->size() == count; });
  }

  Probe probe_;
  CountingClosure closure_;
  const std::shared_ptr<HeldEngine> inner_ = std::make_shared<HeldEngine>();
  std::shared_ptr<GrpcEventEngine> engine_ = NewEngine();
};

TEST_F(GrpcHeldTest, BadOptionsAreNamed) {
  EXPECT_THAT(GrpcEventEngine::Create(WithExecutor([](Callback) {}), {}, inner_).status(),
              IsError(absl::StatusCode::kInvalidArgument, "executor"));
  ThreadOptions thread;
  thread.slack = -1s;
  EXPECT_THAT(GrpcEventEngine::Create({}, thread, inner_).status(),
              IsError(absl::StatusCode::kInvalidArgument, "slack"));
}

TEST_F(GrpcHeldTest, TheInnerEngineRunsTheCallbacks) {
  const TaskHandle first = engine_->RunAfter(1ns, probe_.MakeCallback());
  const TaskHandle second = engine_->RunAfter(1ns, &closure_);
  AwaitJobs(2);
  EXPECT_EQ(probe_.runs + closure_.runs, 0);
  inner_->RunAll();
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_EQ(probe_.destroyed, 1);
  EXPECT_EQ(closure_.runs, 1);
  EXPECT_FALSE(engine_->Cancel(first));
  EXPECT_FALSE(engine_->Cancel(second));
  EXPECT_THAT(engine_->GetStats(), HasOutcomes({/*fired=*/2}));
}

TEST_F(GrpcHeldTest, ABacklogRunsOldestFirst) {
  std::vector<size_t> order;
  std::vector<TaskHandle> handles;
  for (size_t i = 0; i < 4; ++i) {
    handles.push_back(engine_->RunAfter(1ns, [&order, i] { order.push_back(i); }));
    AwaitJobs(i + 1);
  }
  EXPECT_TRUE(engine_->Cancel(handles[1]));
  inner_->RunAll();
  EXPECT_EQ(order, (std::vector<size_t>{0, 2, 3}));
}

TEST_F(GrpcHeldTest, CancelWinsOnceAndDestroysTheClosureBeforeItReturns) {
  const TaskHandle never = engine_->RunAfter(EventEngine::Duration::max(), probe_.MakeCallback());
  const TaskHandle queued = engine_->RunAfter(1ns, &closure_);
  EXPECT_NE(never, queued);
  EXPECT_NE(never, TaskHandle::kInvalid);
  AwaitJobs(1);
  EXPECT_TRUE(engine_->Cancel(never));
  EXPECT_EQ(probe_.destroyed, 1);
  EXPECT_TRUE(engine_->Cancel(queued));
  EXPECT_FALSE(engine_->Cancel(never));
  EXPECT_FALSE(engine_->Cancel(queued));
  inner_->RunAll();
  EXPECT_EQ(probe_.runs + closure_.runs, 0);
}

TEST_F(GrpcHeldTest, AHandleThatIsNotOursCancelsNothing) {
  const auto other = NewEngine();
  const TaskHandle ours = engine_->RunAfter(1h, Nothing);
  const TaskHandle theirs = other->RunAfter(1h, Nothing);
  EXPECT_FALSE(engine_->Cancel(theirs));
  EXPECT_FALSE(engine_->Cancel(TaskHandle::kInvalid));
  EXPECT_FALSE(engine_->Cancel(TaskHandle{}));
  EXPECT_TRUE(engine_->Cancel(ours));
  EXPECT_TRUE(other->Cancel(theirs));
}

TEST_F(GrpcHeldTest, NoDelayIsNeverRunInline) {
  engine_->RunAfter(0s, probe_.MakeCallback());
  engine_->RunAfter(EventEngine::Duration::min(), &closure_);
  EXPECT_EQ(probe_.runs + closure_.runs, 0);
  inner_->RunAll();
  EXPECT_EQ(probe_.runs + closure_.runs, 2);
}

TEST_F(GrpcHeldTest, ARefusedTimerGoesToTheInnerEngineWhole) {
  engine_ = NewEngine(WithMaxPending(1));
  const TaskHandle accepted = engine_->RunAfter(1h, Nothing);
  const TaskHandle refused = engine_->RunAfter(2h, probe_.MakeCallback());
  engine_->RunAfter(3h, probe_.MakeCallback());
  EXPECT_EQ(inner_->last_delay, 3h);
  engine_->RunAfter(4h, &closure_);
  EXPECT_EQ(inner_->last_delay, 4h);
  EXPECT_EQ(probe_.destroyed, 0);
  EXPECT_EQ(engine_->GetStats().refused, 3U);

  EXPECT_TRUE(engine_->Cancel(refused));
  EXPECT_TRUE(engine_->Cancel(accepted));
  inner_->RunAll();
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_EQ(probe_.destroyed, 2);
  EXPECT_EQ(closure_.runs, 1);
}

TEST_F(GrpcHeldTest, InAForkedChildTheInnerEngineGetsTheTimers) {
  const TaskHandle inherited = engine_->RunAfter(1h, Nothing);
  const pid_t child = fork();
  if (child == 0) {
    engine_->RunAfter(1h, probe_.MakeCallback());
    const bool found = engine_->Cancel(inherited);
    inner_->RunAll();
    engine_.reset();
    _exit(probe_.runs == 1 && !found ? 0 : 1);
  }
  EXPECT_EQ(StatusOf(child), 0);
  EXPECT_TRUE(engine_->Cancel(inherited));
}

TEST_F(GrpcHeldTest, AForkWaitsUntilOurThreadHasLeftThePool) {
  Gate gate;
  inner_->in_run = &gate;
  engine_->RunAfter(1ns, Nothing);
  gate.entered.Wait();
  std::thread opener([&] {
    Linger();
    gate.open.CountDown();
  });
  const pid_t child = fork();
  if (child == 0) _exit(gate.passed ? 0 : 1);
  opener.join();
  EXPECT_EQ(StatusOf(child), 0);
  engine_.reset();
}

TEST_F(GrpcHeldTest, ASpareTakesOverFromAThreadThatStallsInThePool) {
  engine_ = NewEngine({}, WithSpares(1));
  Gate gate;
  inner_->in_run = &gate;
  engine_->RunAfter(1ns, probe_.MakeCallback());
  gate.entered.Wait();
  engine_->RunAfter(1ns, &closure_);
  AwaitJobs(1);
  inner_->RunAll();
  EXPECT_EQ(probe_.runs, 1);  // The oldest first.
  gate.open.CountDown();
  AwaitJobs(1);
  inner_->RunAll();
  EXPECT_EQ(closure_.runs, 1);
  engine_.reset();
}

TEST_F(GrpcHeldTest, UnderForkSupportAChildRunsAndCancelsWhatWasPending) {
  setenv("GRPC_ENABLE_FORK_SUPPORT", "1", /*overwrite=*/1);
  engine_ = NewEngine();
  unsetenv("GRPC_ENABLE_FORK_SUPPORT");
  const TaskHandle to_cancel = engine_->RunAfter(1h, probe_.MakeCallback());
  engine_->RunAfter(1h, &closure_);
  const pid_t child = fork();
  if (child == 0) {
    const bool cancelled = engine_->Cancel(to_cancel);
    inner_->RunAll();
    _exit(cancelled && probe_.runs == 0 && closure_.runs == 1 ? 0 : 1);
  }
  EXPECT_EQ(StatusOf(child), 0);
}

TEST_F(GrpcHeldTest, TheProgramsOwnTimersShareTheThread) {
  engine_->scheduler().ScheduleAfter(1ns, probe_.MakeCallback());
  AwaitJobs(1);
  inner_->RunAll();
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_THAT(engine_->GetStats(), HasOutcomes({/*fired=*/1}));
}

TEST_F(GrpcHeldTest, AKeptSchedulerKeepsNeitherEngine) {
  const std::shared_ptr<Scheduler> timers = engine_->shared_scheduler();
  engine_->RunAfter(1h, probe_.MakeCallback());
  engine_.reset();
  EXPECT_EQ(inner_.use_count(), 1);
  EXPECT_EQ(probe_.destroyed, 1);
  EXPECT_EQ(timers->GetStats().dropped, 1U);
}

TEST_F(GrpcHeldTest, TheRestIsForwarded) {
  engine_->Run(probe_.MakeCallback());
  engine_->Run(&closure_);
  EXPECT_EQ(inner_->size(), 2U);
  inner_->RunAll();
  EXPECT_EQ(engine_->QueryExtension("held"), inner_.get());
  EXPECT_EQ(engine_->QueryExtension("other"), nullptr);
  EXPECT_TRUE(engine_->IsWorkerThread());
  EXPECT_TRUE(engine_->CancelConnect({{7, 0}}));
  EXPECT_THAT(engine_->GetDNSResolver({"name"}).status(),
              IsError(absl::StatusCode::kUnimplemented, "name"));
}

TEST_F(GrpcHeldTest, DestructionReleasesTheInnerEngineAndWhatWasLeft) {
  engine_->RunAfter(1ns, probe_.MakeCallback());
  AwaitJobs(1);
  engine_.reset();
  EXPECT_EQ(inner_.use_count(), 1);
  inner_->RunAll();
  EXPECT_EQ(probe_.runs, 0);
  EXPECT_EQ(probe_.destroyed, 1);
}

// From here on the inner engine is gRPC's own.

TEST(GrpcEngineTest, ARunningCallbackIsNotCancelledOrWaitedForAndHoldsUpNoOther) {
  Gate gate;
  Latch other;
  const auto engine = GrpcEventEngine::Create().value();
  const TaskHandle handle = engine->RunAfter(1ns, [&] { gate.Pass(); });
  gate.entered.Wait();
  EXPECT_FALSE(engine->Cancel(handle));
  engine->RunAfter(1ms, [&] { other.CountDown(); });
  other.Wait();
  gate.open.CountDown();
}

TEST(GrpcEngineTest, AStuckClosureShowsItsThread) {
  Gate gate;
  std::atomic<int64_t> stuck_thread{0};
  const auto engine = GrpcEventEngine::Create().value();
  engine->RunAfter(1ns, [&] {
    stuck_thread = syscall(SYS_gettid);
    gate.Pass();
  });
  gate.entered.Wait();
  EXPECT_EQ(engine->GetStats().running.value_or(RunningCallback()).thread_id, stuck_thread);
  gate.open.CountDown();
}

TEST(GrpcEngineTest, TheInnerEngineIsMadeWhileGrpcIsInitialised) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A process in which it never has been.
  const auto create = [] {
    ee::SetEventEngineFactory([] {
      _exit(grpc_is_initialized() != 0 ? 0 : 1);
      return std::shared_ptr<EventEngine>();
    });
    GrpcEventEngine::Create().IgnoreError();
  };
  EXPECT_EXIT(create(), testing::ExitedWithCode(0), "");
}

TEST(GrpcEngineTest, AForkedChildMayDestroyIt) {
  auto engine = GrpcEventEngine::Create().value();
  const pid_t child = fork();
  if (child == 0) {
    alarm(kPatience.count());
    engine.reset();
    _exit(0);
  }
  EXPECT_EQ(StatusOf(child), 0);
}

TEST(GrpcEngineTest, ReadingTheStatisticsDoesNotHoldUpTheShutdown) {
  auto engine = GrpcEventEngine::Create().value();
  const std::shared_ptr<Scheduler> timers = engine->shared_scheduler();
  engine->RunAfter(1h, Nothing);
  SetDefaultEventEngine(std::move(engine));
  std::thread reader([&] { Await([&] { return timers->GetStats().dropped == 1; }); });
  ee::ShutdownDefaultEventEngine();
  reader.join();
  EXPECT_TRUE(timers->IsStopped());
}

TEST(GrpcEngineTest, ACallbackMayHoldTheLastReference) {
  Latch inner_destroyed;
  Latch released;
  std::shared_ptr<EventEngine> own = ee::CreateEventEngine();
  std::shared_ptr<EventEngine> inner(own.get(), [&](EventEngine*) {
    own.reset();
    inner_destroyed.CountDown();
  });
  auto engine = GrpcEventEngine::Create({}, {}, std::move(inner)).value();
  engine->RunAfter(1ns, [&released, engine] { released.Wait(); });
  engine.reset();
  released.CountDown();
  inner_destroyed.Wait();
}

class GrpcSpareTest : public testing::TestWithParam<size_t> {};
INSTANTIATE_TEST_SUITE_P(Spares, GrpcSpareTest, testing::Values(0, 2));

TEST_P(GrpcSpareTest, EachTimerRunsOrIsCancelledAndNoneIsEarlyAtOurLimitToo) {
  constexpr int kThreads = 3;
  constexpr int kEach = 1000;
  std::atomic<int> outcomes{0};
  const auto engine = GrpcEventEngine::Create(WithMaxPending(16), WithSpares(GetParam())).value();
  RunThreads(kThreads, [&](int seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(static_cast<unsigned>(seed));
    TaskHandle previous = TaskHandle::kInvalid;
    for (int i = 0; i < kEach; ++i) {
      const EventEngine::Duration delay = 1us * (random() % 2000);
      const TaskHandle handle = engine->RunAfter(delay, [&, due = Clock::now() + delay] {
        EXPECT_GE(Clock::now(), due);
        ++outcomes;
      });
      if (random() % 2 == 0 && engine->Cancel(previous)) ++outcomes;
      previous = handle;
    }
  });
  Await([&] { return outcomes >= kThreads * kEach; });
  Linger();
  EXPECT_EQ(outcomes, kThreads * kEach);
}

class GrpcDefaultEngineTest : public testing::Test {
 protected:
  GrpcDefaultEngineTest() { SetDefaultEventEngine(engine_); }

  ~GrpcDefaultEngineTest() override {
    const std::weak_ptr<GrpcEventEngine> weak = std::exchange(engine_, nullptr);
    ee::ShutdownDefaultEventEngine();
    EXPECT_TRUE(weak.expired());
  }

  // With no call in progress, only a timer that is armed again and again gets so far.
  void AwaitRepeatedFiring() {
    const uint64_t before = engine_->GetStats().fired;
    Await([&] { return engine_->GetStats().fired >= before + 4; });
  }

  std::shared_ptr<GrpcEventEngine> engine_ = GrpcEventEngine::Create().value();
};

TEST_F(GrpcDefaultEngineTest, AFarDeadlineDoesNotFire) {
  Latch ended;
  example::Loopback loopback;
  loopback.Call(example::kEcho, std::chrono::system_clock::now() + 24h * 365 * 200,
                [&](grpc::StatusCode code) {
                  EXPECT_EQ(code, grpc::StatusCode::OK);
                  ended.CountDown();
                });
  ended.Wait();
  EXPECT_GT(engine_->GetStats().cancelled, 0U);
}

TEST_F(GrpcDefaultEngineTest, KeepAlivesAreOnOurTimer) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  example::Loopback loopback(arguments);
  ASSERT_TRUE(loopback.Connect());
  AwaitRepeatedFiring();
}

TEST_F(GrpcDefaultEngineTest, BackOffsAreOnOurTimer) {
  // A port that is ours, and refuses connections because it does not listen.
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(fd, reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size), 0);

  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 100);
  auto channel =
      grpc::CreateCustomChannel("ipv4:127.0.0.1:" + std::to_string(ntohs(address.sin_port)),
                                grpc::InsecureChannelCredentials(), arguments);
  channel->GetState(/*try_to_connect=*/true);
  AwaitRepeatedFiring();
  EXPECT_EQ(channel->GetState(false), GRPC_CHANNEL_TRANSIENT_FAILURE);
  channel.reset();
  close(fd);
}

}  // namespace
}  // namespace timer_thread
