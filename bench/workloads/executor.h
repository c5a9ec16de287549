// The executor of the benchmarks: one thread that runs jobs in order, for the life of the process.

#ifndef BENCH_WORKLOADS_EXECUTOR_H_
#define BENCH_WORKLOADS_EXECUTOR_H_

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace bench {

template <class Job>
class Executor {
 public:
  static Executor& Get() {
    static Executor& instance = *new Executor;
    return instance;
  }

  void Post(Job job) {
    std::unique_lock<std::mutex> lock(mutex_);
    jobs_.push_back(std::move(job));
    if (jobs_.size() > 1) return;
    lock.unlock();
    posted_.notify_one();
  }

 private:
  Executor() {
    std::thread([this] { Loop(); }).detach();
  }

  void Loop() {
    for (std::vector<Job> taken;; taken.clear()) {
      std::unique_lock<std::mutex> lock(mutex_);
      posted_.wait(lock, [this] { return !jobs_.empty(); });
      taken.swap(jobs_);
      lock.unlock();
      for (Job& job : taken) job();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<Job> jobs_;
};

}  // namespace bench

#endif  // BENCH_WORKLOADS_EXECUTOR_H_
