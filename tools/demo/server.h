// The server's end of one connection. It is unreliable on purpose.

#ifndef TOOLS_DEMO_SERVER_H_
#define TOOLS_DEMO_SERVER_H_

#include <random>
#include <thread>

#include "absl/time/time.h"
#include "timer_thread/scheduler.h"
#include "tools/demo/channel.h"

namespace demo {

struct ServerOptions {
  double drop_percent;
  double slow_percent;
  absl::Duration max_delay;
};

// Stop `timers` before destroying a Server: its delayed replies point to it.
class Server {
 public:
  Server(int fd, timer_thread::Scheduler& timers, const ServerOptions& options)
      : channel_(fd), timers_(timers), options_(options), thread_([this] { Serve(); }) {}

  ~Server() {
    channel_.Shutdown();
    thread_.join();
  }

 private:
  void Serve() {
    std::mt19937 random(std::random_device{}());
    std::uniform_real_distribution<double> percent(0, 100);
    while (const std::optional<CallId> request = channel_.Receive()) {
      const double fate = percent(random);
      if (fate >= options_.drop_percent + options_.slow_percent) {
        channel_.Send(*request);
      } else if (fate >= options_.drop_percent) {
        timers_.ScheduleAfter(options_.max_delay * (percent(random) / 100),
                              [this, id = *request] { channel_.Send(id); });
      }
    }
  }

  Channel channel_;
  timer_thread::Scheduler& timers_;
  const ServerOptions options_;
  std::thread thread_;
};

}  // namespace demo

#endif  // TOOLS_DEMO_SERVER_H_
