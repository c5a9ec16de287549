// The client's end of one connection: how to put timeouts and backup requests into an RPC client.
//
// A reply and a timeout race to end each call, and Cancel is the referee: the reader ends the call
// if it gets kCancelled, and otherwise the timeout does. The timers hold the id of the call and no
// pointer to it, so a late one finds nothing. They are in a group, so the connection can close
// while its scheduler goes on.

#ifndef TOOLS_DEMO_CLIENT_H_
#define TOOLS_DEMO_CLIENT_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "timer_thread/timer_group.h"
#include "tools/demo/channel.h"

namespace demo {

struct ClientOptions {
  std::chrono::nanoseconds timeout;
  std::chrono::nanoseconds backup_after;
};

struct Totals {
  std::atomic<int64_t> successes{0};
  std::atomic<int64_t> timeouts{0};
  std::atomic<int64_t> closed{0};  // Calls that were open when their connection closed.
  std::atomic<int64_t> backups{0};
  std::atomic<int64_t> early_timeouts{0};
  std::atomic<int64_t> ended_twice{0};
};

class Client {
 public:
  Client(int fd, timer_thread::Scheduler& timers, const ClientOptions& options, Totals& totals)
      : channel_(fd),
        timers_(timers),
        options_(options),
        totals_(totals),
        group_(timers),
        reader_([this] {
          while (const std::optional<Message> reply = channel_.Receive()) OnReply(reply->id);
        }) {}

  // Cancelling the calls in the table would miss a timeout that has erased its own and still runs.
  ~Client() {
    channel_.Shutdown();
    reader_.join();
    group_.Close();  // Not under the mutex, for it waits for callbacks that take it.
    totals_.closed += static_cast<int64_t>(calls_.size());
  }

  // Fails if the scheduler refuses the timeout, without which the call might never end.
  absl::Status StartCall() {
    std::unique_lock lock(mutex_);  // Keeps the callbacks out until the call is in the table.
    const CallId id = next_id_++;
    Call call;
    call.deadline = timers_.DeadlineAfter(options_.timeout);
    call.timeout = group_.ScheduleAt(call.deadline, [this, id] { OnTimeout(id); });
    if (!call.timeout) return call.timeout.status();
    call.backup = group_.ScheduleAfter(options_.backup_after, [this, id] { OnSlow(id); });
    calls_[id] = call;
    lock.unlock();
    SendRequest(id, call.deadline);
    return absl::OkStatus();
  }

  // False if calls stay open for far longer than their timeout.
  bool AwaitFewerCallsThan(size_t limit) {
    std::unique_lock lock(mutex_);
    return call_ended_.wait_for(lock, options_.timeout + std::chrono::seconds(30),
                                [&] { return calls_.size() < limit; });
  }

 private:
  struct Call {
    timer_thread::TimePoint deadline;
    timer_thread::TimerId timeout;
    timer_thread::TimerId backup;
  };
  using Calls = absl::flat_hash_map<CallId, Call>;

  // On the reader's thread. Cancel never waits for a callback, so it is safe under the mutex.
  void OnReply(CallId id) {
    const std::lock_guard lock(mutex_);
    const auto call = calls_.find(id);
    if (call == calls_.end()) return;  // Too late, or the slower of two replies.
    if (group_.Cancel(call->second.timeout) != timer_thread::CancelResult::kCancelled) return;
    ++totals_.successes;
    End(call);
  }

  // On the timer thread, as is OnSlow.
  void OnTimeout(CallId id) {
    const timer_thread::TimePoint now = timers_.Now();
    const std::lock_guard lock(mutex_);
    const auto call = calls_.find(id);
    if (call == calls_.end()) {
      ++totals_.ended_twice;
      return;
    }
    if (now < call->second.deadline) ++totals_.early_timeouts;
    ++totals_.timeouts;
    End(call);
  }

  // A real client would choose another server, and queue the request rather than risk blocking.
  void OnSlow(CallId id) {
    std::unique_lock lock(mutex_);
    const auto call = calls_.find(id);
    if (call == calls_.end()) return;
    const timer_thread::TimePoint deadline = call->second.deadline;
    lock.unlock();
    ++totals_.backups;
    SendRequest(id, deadline);
  }

  // A backup request carries only what is left of the call's time.
  void SendRequest(CallId id, timer_thread::TimePoint deadline) {
    channel_.Send({id, timers_.TimeLeft(deadline)});
  }

  void End(Calls::iterator call) {
    group_.Cancel(call->second.backup);  // Harmless if it has fired.
    calls_.erase(call);
    call_ended_.notify_all();
  }

  Channel channel_;
  timer_thread::Scheduler& timers_;
  const ClientOptions options_;
  Totals& totals_;

  std::mutex mutex_;
  std::condition_variable call_ended_;
  CallId next_id_ = 0;
  Calls calls_;
  timer_thread::TimerGroup group_;

  std::thread reader_;  // Last, because it uses the rest from the start.
};

}  // namespace demo

#endif  // TOOLS_DEMO_CLIENT_H_
