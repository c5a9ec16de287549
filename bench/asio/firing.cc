// Timeouts that fire: how late they reach their handlers, and what they cost.
//
// Silent connections each read with a deadline, again and again. Busy connections share the loop
// with them: each gets its next request as soon as it has served the last.

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "bench/asio/common.h"

namespace timer_thread::asio_bench {
namespace {

using std::chrono::microseconds;

constexpr microseconds kWorkPerRequest(15);

enum class Rival { kCancelAt, kDriver, kThread };
constexpr std::array<const char*, 3> kRivalNames = {
    "`cancel_at`", "`WithDeadline` on an `AsioDriver`", "`WithDeadline` on a `TimerThread`"};

struct Scenario {
  const char* name;
  int threads;
  size_t busy;
  size_t silent;
  size_t reads;        // Of each silent connection.
  microseconds limit;  // Each read gets a random time from this to twice this.
};

struct Connection {
  explicit Connection(Loop& loop) : socket(loop.NewExecutor()) {
    int fds[2] = {};
    Require(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0, "out of descriptors");
    socket.assign(asio::local::stream_protocol(), fds[0]);
    peer = fds[1];
  }
  ~Connection() { close(peer); }

  asio::local::stream_protocol::socket socket;
  int peer;
  char byte = 0;
  std::minstd_rand random;
  std::vector<Clock::duration> lateness;
};

class Trial {
 public:
  Trial(const Scenario& scenario, Rival rival, size_t round)
      : scenario_(scenario), loop_(scenario.threads), unfinished_(scenario.silent) {
    if (rival == Rival::kDriver) driver_ = AsioDriver::Create(loop_.io).value();
    if (rival == Rival::kThread) thread_ = TimerThread::Create().value();
    timers_ = driver_ != nullptr ? &driver_->scheduler() : thread_.get();
    for (size_t i = 0; i < scenario.busy + scenario.silent; ++i) {
      Connection& connection = connections_.emplace_back(loop_);
      connection.random.seed(static_cast<unsigned>(1 + i + 1000 * round));
      asio::post(connection.socket.get_executor(), [this, &connection, i] {
        i < scenario_.busy ? Serve(connection) : TimeOut(connection);
      });
    }
  }

  // Returns the CPU for each timeout, in nanoseconds.
  double Run() {
    const double start = CpuNanos();
    loop_.Run();
    return (CpuNanos() - start) / static_cast<double>(scenario_.silent * scenario_.reads);
  }

  const std::deque<Connection>& connections() const { return connections_; }

 private:
  // The request is sent after the read has started, so that it comes through epoll.
  void Serve(Connection& connection) {
    connection.socket.async_read_some(
        asio::buffer(&connection.byte, 1), [this, &connection](ErrorCode error, size_t) {
          Require(!error, "a busy connection failed");
          for (const TimePoint end = Clock::now() + kWorkPerRequest; Clock::now() < end;) {
          }
          Serve(connection);
        });
    Require(write(connection.peer, "x", 1) == 1, "cannot send a request");
  }

  void TimeOut(Connection& connection) {
    std::uniform_int_distribution<microseconds::rep> extra(0, scenario_.limit.count());
    const TimePoint deadline =
        Clock::now() + scenario_.limit + microseconds(extra(connection.random));
    const auto record = [this, &connection, deadline](ErrorCode error, size_t) {
      connection.lateness.push_back(Clock::now() - deadline);
      Require(error && connection.lateness.back().count() >= 0, "a read ended early");
      if (connection.lateness.size() < scenario_.reads) return TimeOut(connection);
      if (--unfinished_ == 0) loop_.io.stop();
    };
    const auto buffer = asio::buffer(&connection.byte, 1);
    if (timers_ == nullptr) {
      connection.socket.async_read_some(buffer, asio::cancel_at(deadline, record));
    } else {
      connection.socket.async_read_some(buffer, WithDeadline(*timers_, deadline, record));
    }
  }

  const Scenario scenario_;
  Loop loop_;
  std::unique_ptr<AsioDriver> driver_;
  std::unique_ptr<TimerThread> thread_;
  Scheduler* timers_;
  std::deque<Connection> connections_;
  std::atomic<size_t> unfinished_;
};

// The rivals take turns. Calls report(rival, round, trial), which runs the trial.
template <class Report>
void ForEachTrial(Scenario scenario, size_t rounds, bool smoke, Report report) {
  if (smoke) scenario.reads = rounds = 1;
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < kRivalNames.size(); ++turn) {
      const size_t rival = (turn + round) % kRivalNames.size();
      Trial trial(scenario, static_cast<Rival>(rival), round);
      report(rival, round, trial);
    }
  }
}

}  // namespace

void MeasureFiring(bool smoke) {
  constexpr std::array<Scenario, 3> kScenarios = {{
      {"One at a time", 1, 0, 1, 200, microseconds(200)},
      {"400 in flight", 1, 0, 400, 50, microseconds(500)},
      {"400, four threads", 4, 0, 400, 50, microseconds(500)},
  }};
  for (const Scenario& scenario : kScenarios) {
    ForEachTrial(scenario, 7, smoke, [&](size_t rival, size_t round, Trial& trial) {
      PrintSample("asio_firing", kRivalNames[rival], scenario.name, round, trial.Run());
    });
  }
}

// Each timeout is a sample, in milliseconds.
void MeasureLateness(bool smoke) {
  constexpr microseconds kLimit(20'000);
  constexpr std::array<Scenario, 7> kScenarios = {{
      {"No busy connections", 1, 0, 50, 5, kLimit},
      {"100 busy connections", 1, 100, 50, 8, kLimit},
      {"300 busy connections", 1, 300, 50, 8, kLimit},
      {"100, four threads", 4, 100, 50, 8, kLimit},
      {"300, four threads", 4, 300, 50, 8, kLimit},
      {"100, one timeout at a time", 1, 100, 1, 8, kLimit},
      {"300, one timeout at a time", 1, 300, 1, 8, kLimit},
  }};
  for (const Scenario& scenario : kScenarios) {
    std::array<size_t, kRivalNames.size()> samples = {};
    ForEachTrial(scenario, 5, smoke, [&](size_t rival, size_t /*round*/, Trial& trial) {
      trial.Run();
      for (const Connection& connection : trial.connections()) {
        for (const std::chrono::duration<double, std::milli> late : connection.lateness) {
          PrintSample("asio_lateness", kRivalNames[rival], scenario.name, samples[rival]++,
                      late.count());
        }
      }
    });
  }
}

}  // namespace timer_thread::asio_bench
