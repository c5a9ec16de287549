// Not public. Makes a thread pool start jobs in the order in which they were posted.
//
// gRPC's pool takes its newest closure first. If it were given the jobs themselves, the most
// overdue timers would wait for as long as others keep coming due. So the jobs wait in this FIFO
// queue, and for each of them the pool gets a closure that runs the oldest.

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
  // Returns a closure for the pool. If that is destroyed without a run, it destroys the oldest job.
  Callback Add(Callback job) {
    const MutexLock lock(mutex_);
    jobs_.push_back(std::move(job));
    return RunOldest(shared_from_this());
  }

 private:
  class RunOldest {
   public:
    explicit RunOldest(std::shared_ptr<JobQueue> queue) : queue_(std::move(queue)) {}
    RunOldest(RunOldest&&) = default;
    ~RunOldest() { Take(); }

    void operator()() {
      if (Callback job = Take()) job();
    }

   private:
    Callback Take() {
      return queue_ != nullptr ? std::exchange(queue_, nullptr)->TakeOldest() : nullptr;
    }

    std::shared_ptr<JobQueue> queue_;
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
