// A minimal thread pool, standing in for the one that a server already has.

#ifndef TOOLS_STRESS_THREAD_POOL_H_
#define TOOLS_STRESS_THREAD_POOL_H_

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "timer_thread/options.h"

class ThreadPool {
 public:
  explicit ThreadPool(int threads) {
    while (threads-- > 0) threads_.emplace_back([this] { Work(); });
  }

  // Runs the jobs that are left, then joins the threads.
  ~ThreadPool() {
    for (size_t i = 0; i < threads_.size(); ++i) Post(nullptr);
    for (std::thread& thread : threads_) thread.join();
  }

  // An empty job ends the thread that takes it.
  void Post(timer_thread::Callback job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    posted_.notify_one();
  }

 private:
  void Work() {
    while (timer_thread::Callback job = Take()) job();
  }

  timer_thread::Callback Take() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !jobs_.empty(); });
    timer_thread::Callback job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<timer_thread::Callback> jobs_;
  std::vector<std::thread> threads_;
};

#endif  // TOOLS_STRESS_THREAD_POOL_H_
