#include "tests/support/support.h"

#include <poll.h>

#include <cstdio>
#include <cstdlib>
#include <ostream>
#include <utility>

namespace timer_thread {
namespace {

[[noreturn]] void AbortAsHung() {
  ADD_FAILURE() << "a wait took more than " << kPatience.count() << " s";
  std::fflush(nullptr);
  std::abort();
}

void Repeat(const std::function<void()>& step, const std::function<bool()>& until) {
  const TimePoint limit = Clock::now() + kPatience;
  while (!until()) {
    if (Clock::now() > limit) AbortAsHung();
    step();
  }
}

}  // namespace

void PrintTo(QueueKind kind, std::ostream* out) {
  constexpr const char* kNames[] = {"Heap", "Tree", "List", "HashedWheel", "HierarchicalWheel"};
  *out << kNames[static_cast<int>(kind)];
}

void PrintTo(Driver driver, std::ostream* out) {
  constexpr const char* kNames[] = {"Thread", "Pollable", "Manual"};
  *out << kNames[static_cast<int>(driver)];
}

SchedulerOptions WithQueue(QueueKind kind) {
  SchedulerOptions options;
  options.queue = kind;
  return options;
}

SchedulerOptions WithExecutor(std::function<void(Callback)> executor) {
  SchedulerOptions options;
  options.executor = std::move(executor);
  return options;
}

SchedulerOptions WithMaxPending(size_t max_pending) {
  SchedulerOptions options;
  options.max_pending = max_pending;
  return options;
}

ThreadOptions WithSpares(size_t count) {
  ThreadOptions options;
  options.spare_threads = count;
  return options;
}

std::unique_ptr<ManualScheduler> NewManual(SchedulerOptions options) {
  return ManualScheduler::Create(std::move(options)).value();
}

std::unique_ptr<PollableScheduler> NewPollable(SchedulerOptions options) {
  return PollableScheduler::Create(std::move(options)).value();
}

std::unique_ptr<TimerThread> NewThread(SchedulerOptions options, ThreadOptions thread) {
  return TimerThread::Create(std::move(options), std::move(thread)).value();
}

testing::Matcher<absl::Status> IsError(absl::StatusCode code, const char* text) {
  return testing::AllOf(
      testing::Property("code", &absl::Status::code, code),
      testing::ResultOf([](const absl::Status& status) { return std::string{status.message()}; },
                        testing::HasSubstr(text)));
}

testing::Matcher<Stats> HasOutcomes(Outcomes outcomes) {
  const auto [fired, cancelled, dropped, pending] = outcomes;
  using testing::Field;
  return testing::AllOf(
      Field("fired", &Stats::fired, fired), Field("cancelled", &Stats::cancelled, cancelled),
      Field("dropped", &Stats::dropped, dropped), Field("pending", &Stats::pending, pending),
      Field("scheduled", &Stats::scheduled, fired + cancelled + dropped + pending));
}

int64_t NowMs(const Scheduler& timers) { return timers.Now().time_since_epoch() / 1ms; }

Callback RecordTime(const Scheduler& timers, std::vector<int64_t>& times) {
  return [&timers, &times] { times.push_back(NowMs(timers)); };
}

Callback WithDestructor(std::function<void()> on_run, std::function<void()> on_destroy) {
  std::shared_ptr<void> guard(nullptr,
                              [on_destroy = std::move(on_destroy)](void*) { on_destroy(); });
  return [on_run = std::move(on_run), guard = std::move(guard)] { on_run(); };
}

Callback Probe::MakeCallback() {
  const auto count_destruction = [](Probe* probe) { ++probe->destroyed; };
  std::unique_ptr<Probe, void (*)(Probe*)> probe(this, count_destruction);
  return [probe = std::move(probe)] { ++probe->runs; };
}

void Latch::CountDown() {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (--count_ == 0) reached_zero_.notify_all();
}

void Latch::Wait() {
  std::unique_lock<std::mutex> lock(mutex_);
  if (!reached_zero_.wait_for(lock, kPatience, [this] { return count_ <= 0; })) AbortAsHung();
}

void Await(const std::function<bool()>& condition) {
  Repeat([] { std::this_thread::sleep_for(100us); }, condition);
}

void SpinFor(std::chrono::nanoseconds time) {
  const TimePoint end = Clock::now() + time;
  while (Clock::now() < end) {
  }
}

void RunThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::thread> threads;
  threads.reserve(static_cast<size_t>(count));
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}

void RunOn(Scheduler& timers, const std::function<void()>& body) {
  Latch ran;
  ASSERT_TRUE(timers.ScheduleAfter(0s, [&] {
    body();
    ran.CountDown();
  }));
  ran.Wait();
}

ThreadPool::ThreadPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::function<void(Callback)> ThreadPool::executor() {
  return [this](Callback job) {
    const std::lock_guard<std::mutex> lock(mutex_);
    jobs_.push_back(std::move(job));
    changed_.notify_one();
  };
}

void ThreadPool::Work() {
  for (;;) {
    std::unique_lock<std::mutex> lock(mutex_);
    changed_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    Callback job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

Driven::Driven(Driver driver, SchedulerOptions options) : driver_(driver) {
  if (driver == Driver::kThread) {
    timers_ = NewThread(std::move(options));
  } else if (driver == Driver::kPollable) {
    timers_ = NewPollable(std::move(options));
  } else {
    timers_ = NewManual(std::move(options));
  }
}

void Driven::RunUntil(const std::function<bool()>& condition) {
  if (driver_ == Driver::kThread) return Await(condition);
  if (driver_ == Driver::kManual) {
    return Repeat([this] { static_cast<ManualScheduler&>(*timers_).Advance(100us); }, condition);
  }
  auto& timers = static_cast<PollableScheduler&>(*timers_);
  Repeat(
      [&timers] {
        if (IsReadable(timers.fd(), 1ms)) timers.RunDue();
      },
      condition);
}

bool IsReadable(int fd, std::chrono::milliseconds timeout) {
  pollfd request = {fd, POLLIN, 0};
  return poll(&request, 1, static_cast<int>(timeout.count())) == 1 && request.revents == POLLIN;
}

}  // namespace timer_thread
