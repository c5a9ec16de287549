// A scheduler, with the thread and the executor that its set-up calls for.

#ifndef TOOLS_STRESS_RIG_H_
#define TOOLS_STRESS_RIG_H_

#include <sys/epoll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "timer_thread/manual_scheduler.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/timer_thread.h"
#include "tools/stress/flags.h"
#include "tools/stress/random.h"
#include "tools/stress/tally.h"
#include "tools/stress/thread_pool.h"
#include "tools/stress/watchdog.h"

namespace timer_thread::stress {

class Rig {
 public:
  // `random` chooses the options that no flag does.
  Rig(const Setup& setup, Random random, Tally& tally, Watchdog& watchdog) : watchdog_(watchdog) {
    SchedulerOptions options;
    options.num_buckets = setup.buckets;
    options.max_pending = setup.max_pending();
    options.queue = setup.queue;
    options.wheel_tick = Nanoseconds(random.Magnitude(14, 21));
    options.executor = MakeExecutor(setup.executor, Random(random.Next()), tally);
    switch (setup.driver) {
      case Driver::kThread:
        StartThread(std::move(options), setup.spares(), random);
        break;
      case Driver::kPollable:
        StartPollable(std::move(options), random);
        break;
      case Driver::kManual:
        StartManual(std::move(options), random);
        break;
    }
  }

  // The scheduler must be stopped. The pool goes last, so its jobs may outlive the scheduler.
  ~Rig() {
    quit_.store(true);
    if (quit_pipe_[1] >= 0) close(quit_pipe_[1]);
    if (driver_.joinable()) driver_.join();
  }

  Scheduler& scheduler() const { return *scheduler_; }

  // Virtual time leaps by this much more, soon. Real time does not.
  void Skip(std::chrono::nanoseconds time) { to_skip_.fetch_add(time.count()); }

 private:
  using Nanoseconds = std::chrono::nanoseconds;

  std::function<void(Callback)> MakeExecutor(Executor kind, Random random, Tally& tally) {
    if (kind == Executor::kNone) return nullptr;
    if (kind == Executor::kInline) return [](Callback job) { job(); };
    return [this, &pool = pool_.emplace(3), kind, seed = random.Next(), &tally](Callback job) {
      // Spare threads may call this at the same time, so it keeps no Random of its own.
      if (kind == Executor::kLossy && Random(seed + jobs_++).OneIn(8))
        return tally.Add(kDiscardedJobs);
      pool.Post(std::move(job));
    };
  }

  template <class Kind>
  Kind& Adopt(absl::StatusOr<std::unique_ptr<Kind>> created) {
    if (!created.ok()) watchdog_.Fail("set_up", created.status().ToString());
    Kind& scheduler = **created;
    scheduler_ = *std::move(created);
    return scheduler;
  }

  void StartThread(SchedulerOptions options, uint32_t spares, Random random) {
    ThreadOptions thread;
    thread.spare_threads = spares;
    if (random.OneIn(4)) thread.slack = Nanoseconds(random.Magnitude(10, 20));
    if (random.OneIn(4)) thread.spin_before_deadline = Nanoseconds(random.Magnitude(10, 16));
    Adopt(TimerThread::Create(std::move(options), std::move(thread)));
  }

  // The loop has no timeout, which would hide a lost wake-up.
  void StartPollable(SchedulerOptions options, Random random) {
    PollableScheduler& timers = Adopt(PollableScheduler::Create(std::move(options)));
    const int epoll = epoll_create1(0);
    epoll_event timer_event = {random.OneIn(2) ? EPOLLIN : EPOLLIN | EPOLLET, {}};
    epoll_event quit_event = {EPOLLIN, {}};
    if (epoll < 0 || pipe(quit_pipe_) != 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, timers.fd(), &timer_event) != 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, quit_pipe_[0], &quit_event) != 0) {
      watchdog_.Fail("set_up", absl::ErrnoToStatus(errno, "epoll").ToString());
    }
    driver_ = std::thread([this, &timers, epoll] {
      for (epoll_event event; !quit_.load();) {
        if (epoll_wait(epoll, &event, 1, -1) == 1) timers.RunDue();
      }
      close(quit_pipe_[0]);
      close(epoll);
    });
  }

  void StartManual(SchedulerOptions options, Random random) {
    ManualScheduler& timers = Adopt(ManualScheduler::Create(std::move(options)));
    driver_ = std::thread([this, &timers, random]() mutable {
      while (!quit_.load()) {
        const Nanoseconds step(random.Magnitude(10, 22) + to_skip_.exchange(0));
        random.OneIn(4) ? timers.Jump(step) : timers.Advance(step);
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    });
  }

  Watchdog& watchdog_;
  std::atomic<uint64_t> jobs_{0};
  std::optional<ThreadPool> pool_;
  std::unique_ptr<Scheduler> scheduler_;
  std::atomic<bool> quit_{false};
  std::atomic<int64_t> to_skip_{0};
  int quit_pipe_[2] = {-1, -1};
  std::thread driver_;
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_RIG_H_
