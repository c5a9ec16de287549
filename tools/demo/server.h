// The server's end of one connection. It is unreliable on purpose.

#ifndef TOOLS_DEMO_SERVER_H_
#define TOOLS_DEMO_SERVER_H_

#include <atomic>
#include <cstdint>
#include <random>
#include <thread>

#include "absl/time/time.h"
#include "timer_thread/timer_group.h"
#include "tools/demo/channel.h"

namespace demo {

struct ServerOptions {
  double drop_percent;
  double slow_percent;
  absl::Duration max_delay;
};

class Server {
 public:
  Server(int fd, timer_thread::Scheduler& timers, const ServerOptions& options)
      : channel_(fd), timers_(timers), options_(options), replies_(timers), thread_([this] {
          Serve();
        }) {}

  ~Server() {
    channel_.Shutdown();
    thread_.join();
  }

  // Requests that were given up, because the caller would have gone before the reply.
  int64_t abandoned() const { return abandoned_; }

 private:
  void Serve() {
    std::mt19937 random(std::random_device{}());
    std::uniform_real_distribution<double> percent(0, 100);
    while (const std::optional<Message> request = channel_.Receive()) {
      const timer_thread::TimePoint deadline = timers_.DeadlineAfter(request->budget);
      const double fate = percent(random);
      if (fate >= options_.drop_percent + options_.slow_percent) {
        channel_.Send({request->id});
      } else if (fate >= options_.drop_percent) {
        ReplySlowly(request->id, options_.max_delay * (percent(random) / 100), deadline);
      }
    }
  }

  // The work stands for a child call, which must leave a tenth of the time for the way back.
  void ReplySlowly(CallId id, absl::Duration work, timer_thread::TimePoint deadline) {
    const timer_thread::TimePoint child_deadline =
        timers_.DeadlineAfter(timers_.TimeLeft(deadline) / 10 * 9);
    const timer_thread::TimePoint ready = timers_.DeadlineAfter(work);
    if (ready < child_deadline) {
      replies_.ScheduleAt(ready, [this, id] { channel_.Send({id}); });
    } else {
      ++abandoned_;
    }
  }

  Channel channel_;
  timer_thread::Scheduler& timers_;
  const ServerOptions options_;
  std::atomic<int64_t> abandoned_{0};
  timer_thread::TimerGroup replies_;  // After the channel, so that it closes first.
  std::thread thread_;
};

}  // namespace demo

#endif  // TOOLS_DEMO_SERVER_H_
