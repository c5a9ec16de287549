// Not public. Holds back what is due until the loop has served its ready sockets, so that a reply
// that has arrived beats its timeout.
//
// A post would not do: Asio takes 128 events from epoll at a time, and runs posted handlers after
// each batch. But epoll reports descriptors in the order in which they became ready. So a wait for
// `marker_`, a descriptor that is always ready, ends behind all sockets that were ready when the
// wait began. One such wait is a round. Rounds never overlap, however many threads run the loop.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_SOCKETS_FIRST_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_SOCKETS_FIRST_H_

#ifdef __linux__
#include <sys/eventfd.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <atomic>
#include <cassert>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "timer_thread/clock.h"
#include "timer_thread/integrations/asio/executors.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

class SocketsFirst {
 public:
  struct Waiter;
  using Ref = std::shared_ptr<Waiter>;
  struct Waiter {
    virtual ~Waiter() = default;
    virtual void OnSocketsServed(Ref self) = 0;
  };

  explicit SocketsFirst(net::execution_context& context) : executor_{&context} {}

  // Opens the marker unless it is open. False if the process is out of descriptors.
  bool Open() {
    const std::lock_guard lock(mutex_);
#ifdef __cpp_exceptions
    try {  // A context's first I/O object creates its reactor, which needs descriptors too.
      if (!marker_) marker_.emplace(executor_);
    } catch (const SystemError&) {
      return false;
    }
#endif
    if (!marker_) marker_.emplace(executor_);
    if (marker_->is_open()) return true;
#ifdef __linux__
    const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ErrorCode error;
    if (fd >= 0) marker_->assign(fd, error);
    if (error) close(fd);
#endif
    return marker_->is_open();
  }

  // For the context's shutdown.
  void Close() {
    marker_.reset();
    next_.clear();
    current_.clear();
  }

  bool busy() const { return busy_; }

  // Whether the caller is inside a waiter's OnSocketsServed.
  bool InRound() const { return serving_thread_ == std::this_thread::get_id(); }

  // Calls the waiter at the end of a round. If the caller has just waited for a descriptor of its
  // own, which cannot have been ready before `ready_since`, that wait can serve as the round.
  void WaitForRound(Ref waiter, std::optional<TimePoint> ready_since = std::nullopt) {
    std::unique_lock lock(mutex_);
    next_.push_back(std::move(waiter));
    if (!busy_.exchange(true)) StartRound(lock, ready_since);
  }

  // Calls the waiter in the round that is ending.
  void JoinRound(Ref waiter) {
    assert(InRound());
    current_.push_back(std::move(waiter));
  }

  // After a stall, one round is not enough. A composed read needs a turn of the loop for each of
  // its steps, and another thread may have taken a socket's event and not yet read the socket. So
  // timeouts then wait for a grace period, as long as the stall but at most kLongestGrace. True if
  // this one does: `waiter`, unless it is null, is called again in the first round after that.
  //
  // A busy loop has not stalled: there, a timeout is late by up to two rounds. Nor has a loop that
  // is working through a mass expiry, which is why lateness counts from the previous timeout.
  bool WaitForGrace(TimePoint deadline, Ref waiter) {
    assert(InRound());
    const TimePoint now = Clock::now();
    const Clock::duration late = now - std::max(deadline, std::exchange(last_timeout_, now));
    if (now >= grace_end_ && late > kShortestStall + 2 * round_length_) {
      grace_end_ = now + std::min(late, kLongestGrace);
    }
    if (now >= grace_end_ || !marker_) return false;
    if (waiter != nullptr) in_grace_.push_back(std::move(waiter));
    return true;
  }

 private:
  using Marker = net::posix::basic_stream_descriptor<ReactorExecutor>;
  using Timer = net::basic_waitable_timer<Clock, net::wait_traits<Clock>, ReactorExecutor>;

  static constexpr Clock::duration kShortestStall = std::chrono::milliseconds(1);
  static constexpr Clock::duration kJitter = std::chrono::microseconds(20);
  static constexpr Clock::duration kLongestGrace = std::chrono::milliseconds(50);

  void StartRound(std::unique_lock<std::mutex>& lock, std::optional<TimePoint> since = {}) {
    assert(busy_);
    for (auto& waiter : next_) current_.push_back(std::move(waiter));
    next_.clear();
    lock.unlock();
    round_start_ = since.value_or(Clock::now());
    // With no marker a reply that is waiting may lose, but no timeout is lost.
    if (since || !Open()) return EndRound();
    marker_->async_wait(Marker::wait_write, [this](ErrorCode /*error*/) { EndRound(); });
  }

  void EndRound() {
    // A round that took much longer than the last may span a stall, in which more sockets became
    // ready and more timers came due. Repeat it. If the repeats are slow too, the load has grown.
    const Clock::duration length = Clock::now() - round_start_;
    if (length > 2 * round_length_ + kJitter && repeats_++ < 2) {
      std::unique_lock lock(mutex_);
      return StartRound(lock);
    }
    repeats_ = 0;
    round_length_ = length;
    [[maybe_unused]] const auto other = serving_thread_.exchange(std::this_thread::get_id());
    assert(other == std::thread::id());
    // If a cancellation handler throws, the waiters behind it are called in the next round.
    const absl::Cleanup go_on = [this] {
      serving_thread_ = std::thread::id();
      if (!in_grace_.empty()) StartGraceTimer();
      std::unique_lock lock(mutex_);
      busy_ = !next_.empty() || !current_.empty();
      if (busy_) StartRound(lock);
    };
    while (!current_.empty()) {
      const Ref waiter = std::move(current_.front());
      current_.pop_front();
      waiter->OnSocketsServed(waiter);
    }
  }

  void StartGraceTimer() {
    const auto timer = std::make_shared<Timer>(executor_, grace_end_);
    timer->async_wait([this, timer, waiters = std::exchange(in_grace_, {})](ErrorCode) mutable {
      for (auto& waiter : waiters) WaitForRound(std::move(waiter));
    });
  }

  const ReactorExecutor executor_;
  std::atomic<std::thread::id> serving_thread_{};  // The thread that is in EndRound.

  std::mutex mutex_;
  std::deque<Ref> next_;           // Guarded by mutex_.
  std::atomic<bool> busy_{false};  // A round is in progress. Written under mutex_.
  std::optional<Marker> marker_;   // Opened under mutex_. Empty while there is no reactor.

  // Only the round in progress uses these.
  std::deque<Ref> current_;
  std::deque<Ref> in_grace_;
  TimePoint round_start_;
  Clock::duration round_length_{};
  int repeats_ = 0;
  TimePoint last_timeout_;
  TimePoint grace_end_;
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_SOCKETS_FIRST_H_
