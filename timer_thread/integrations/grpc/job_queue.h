// Not public. Makes a pool start jobs in the order of their posting, whatever its own order is.
//
// gRPC's pool takes its newest job first. Given the jobs themselves, it would leave the most
// overdue timers waiting for as long as others come due. So the jobs wait here, and the pool gets a
// turn for each, which runs the oldest. Row: grpc/storm.

#ifndef TIMER_THREAD_INTEGRATIONS_GRPC_JOB_QUEUE_H_
#define TIMER_THREAD_INTEGRATIONS_GRPC_JOB_QUEUE_H_

#include <deque>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

class JobQueue : public std::enable_shared_from_this<JobQueue> {
 public:
  // Returns a turn. One that is destroyed without a run destroys the oldest job.
  Callback Add(Callback job) {
    const MutexLock lock(mutex_);
    jobs_.push_back(std::move(job));
    return Turn(shared_from_this());
  }

 private:
  class Turn {
   public:
    explicit Turn(std::shared_ptr<JobQueue> line) : line_(std::move(line)) {}
    Turn(Turn&&) = default;
    ~Turn() { Use(); }

    void operator()() {
      if (Callback job = Use()) job();
    }

   private:
    Callback Use() {
      return line_ != nullptr ? std::exchange(line_, nullptr)->TakeOldest() : nullptr;
    }

    std::shared_ptr<JobQueue> line_;
  };

  Callback TakeOldest() {
    if (fork_.forked()) return nullptr;  // The mutex may have been held at the fork.
    const MutexLock lock(mutex_);
    Callback job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  const ForkDetector fork_;
  Mutex mutex_;
  std::deque<Callback> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTEGRATIONS_GRPC_JOB_QUEUE_H_
