// Not public. Holds back what is due until the loop has served the sockets that were ready by then,
// so that a reply that has come beats its timeout.
//
// A post would not do: Asio takes 128 events from epoll at a time, with a turn for the posted
// handlers after each. But epoll reports descriptors in the order in which they became ready, and a
// new wait for one that is always ready puts it at the end of that line.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_IO_FIRST_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_IO_FIRST_H_

#ifdef __linux__
#include <sys/eventfd.h>
#include <unistd.h>
#endif

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "timer_thread/integrations/asio/flavor.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

// Ties a descriptor to a context of any kind. Its handlers run inside the reactor's turn.
struct ReactorExecutor {
  net::execution_context& query(net::execution::context_t /*property*/) const noexcept {
    return *context;
  }
  ReactorExecutor require(net::execution::blocking_t::never_t /*property*/) const { return *this; }
  template <class F>
  void execute(F function) const {
    std::move(function)();
  }
  friend bool operator==(ReactorExecutor a, ReactorExecutor b) noexcept {
    return a.context == b.context;
  }
  friend bool operator!=(ReactorExecutor a, ReactorExecutor b) noexcept { return !(a == b); }

  net::execution_context* context;
};

// A Job is called once, in the order of arrival, and must keep this object alive. Only the loop's
// threads come here.
template <class Job>
class IoFirst {
 public:
  explicit IoFirst(net::execution_context& context) : context_(context) {}

  bool busy() const { return busy_; }

  void Hold(Job job) {
    std::unique_lock lock(mutex_);
    next_.push_back(std::move(job));
    if (!busy_.exchange(true)) StartRound(lock);
  }

  // For the context's shutdown.
  void Close() {
#ifdef __linux__
    marker_.reset();
#endif
    next_.clear();
  }

 private:
  // A job that comes during a round waits for the next, whose marker joins the line after it came.
  void StartRound(std::unique_lock<std::mutex>& lock) {
    auto end_round = [this, jobs = std::exchange(next_, {})](ErrorCode /*error*/) mutable {
      for (Job& job : jobs) job();
      std::unique_lock again(mutex_);
      busy_ = !next_.empty();
      if (busy_) StartRound(again);
    };
    lock.unlock();
#ifdef __linux__
    if (marker_ || OpenMarker())
      return marker_->async_wait(Marker::wait_write, std::move(end_round));
#endif
    end_round(ErrorCode());  // Late replies lose, but the timeout is not lost.
  }

#ifdef __linux__
  using Marker = net::posix::basic_stream_descriptor<ReactorExecutor>;

  // False if the process is out of descriptors, for the marker or for the context's first reactor.
  bool OpenMarker() {
#ifdef __cpp_exceptions
    try {
      marker_.emplace(ReactorExecutor{&context_});
    } catch (const SystemError&) {
      return false;
    }
#else
    marker_.emplace(ReactorExecutor{&context_});
#endif
    const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ErrorCode error;
    if (fd >= 0) marker_->assign(fd, error);
    if (error) close(fd);
    if (!marker_->is_open()) marker_.reset();
    return marker_.has_value();
  }

  std::optional<Marker> marker_;  // Used by whoever starts a round.
#endif

  net::execution_context& context_;
  std::mutex mutex_;
  std::vector<Job> next_;
  std::atomic<bool> busy_{false};  // A round is in progress. Set under the mutex.
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_IO_FIRST_H_
