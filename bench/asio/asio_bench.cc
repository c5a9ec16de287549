// What a timeout that never fires costs under Asio, and in a TimerGroup. It prints a Markdown
// table.
//
// Each case keeps a number of requests in flight with 30 s timeouts. The oldest ends, and another
// starts in its place. The figure is the CPU of the whole process, a timer thread's included. The
// cases take turns, and each figure is the median of the rounds.

#include <algorithm>
#include <array>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancel_after.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/recycling_allocator.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/version.hpp>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "timer_thread/integrations/asio.h"
#include "timer_thread/timer_group.h"
#include "timer_thread/timer_thread.h"

namespace {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;
using timer_thread::AsioDriver;
using timer_thread::Scheduler;
using timer_thread::TimerThread;

constexpr std::chrono::seconds kTimeout(30);
constexpr size_t kRequestsPerTurn = 64;  // Of the loop.

struct Load {
  size_t in_flight;
  size_t requests;  // A multiple of kRequestsPerTurn.
};

void Require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "asio_bench: %s\n", otherwise);
  std::_Exit(1);
}

double CpuNanos() {
  timespec now = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

// Calls `run` twice, the first time to warm up. It must make load.requests requests.
template <class Run>
double CpuPerRequest(Load load, Run run) {
  run();
  const double start = CpuNanos();
  run();
  return (CpuNanos() - start) / static_cast<double>(load.requests);
}

// Calls start(i) for each place, and then end(i) for each in turn, all on the loop. The handler of
// a request must start the next one, and count in `ended`.
template <class Start, class End>
double OnLoop(asio::io_context& io, Load load, const size_t& ended, Start start, End end) {
  for (size_t i = 0; i < load.in_flight; ++i) start(i);
  size_t oldest = 0;
  return CpuPerRequest(load, [&] {
    const size_t target = ended + load.requests;
    size_t left = load.requests;
    const auto turn = [&](const auto& self) -> void {
      if (ended == target) return io.stop();
      for (size_t i = 0; i < kRequestsPerTurn && left > 0; ++i, --left) {
        end(oldest);
        if (++oldest == load.in_flight) oldest = 0;
      }
      asio::post(io, [&self] { self(self); });
    };
    asio::post(io, [&] { turn(turn); });
    io.restart();
    io.run();
  });
}

// An operation that, like a socket's read, takes memory, installs a cancellation handler and has an
// any_io_executor. It makes no system call, whose cost would drown the difference that we are
// after.
class Peer {
 public:
  Peer() = default;
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() {
    if (call_ != nullptr) call_->End(/*replied=*/false);
  }

  template <class Token>
  void AsyncCall(const asio::any_io_executor& executor, Token&& token) {
    asio::async_initiate<Token, void(ErrorCode)>(Initiate{this, executor}, token);
  }

  void Reply() { std::exchange(call_, nullptr)->End(/*replied=*/true); }

 private:
  struct Call {
    virtual void End(bool replied) = 0;

   protected:
    ~Call() = default;
  };

  template <class Handler>
  struct CallWith final : Call {
    using Allocator = asio::recycling_allocator<CallWith>;

    explicit CallWith(Handler&& given) : handler(std::move(given)) {}

    void End(bool replied) override {
      Handler last = std::move(handler);
      this->~CallWith();
      Allocator().deallocate(this, 1);
      if (replied) std::move(last)(ErrorCode());
    }

    Handler handler;
  };

  struct Initiate {
    using executor_type = asio::any_io_executor;
    const executor_type& get_executor() const noexcept { return executor; }

    template <class Handler>
    void operator()(Handler handler) const {
      auto slot = asio::get_associated_cancellation_slot(handler);
      if (slot.is_connected()) slot.assign([](auto) { Require(false, "a timeout fired"); });
      using Kept = CallWith<Handler>;
      peer->call_ = new (typename Kept::Allocator().allocate(1)) Kept(std::move(handler));
    }

    Peer* peer;
    const executor_type& executor;
  };

  Call* call_ = nullptr;
};

// wrap(i, handler) returns the completion token.
template <class Wrap>
double Calls(asio::io_context& io, Load load, Wrap wrap) {
  const asio::any_io_executor executor = io.get_executor();
  std::vector<Peer> peers(load.in_flight);
  size_t ended = 0;
  const auto start = [&](const auto& self, size_t i) -> void {
    peers[i].AsyncCall(executor, wrap(i, [&ended, &self, i](ErrorCode) {
                         ++ended;
                         self(self, i);
                       }));
  };
  return OnLoop(
      io, load, ended, [&](size_t i) { start(start, i); }, [&](size_t i) { peers[i].Reply(); });
}

double BareCall(Load load) {
  asio::io_context io(1);
  const auto work = asio::make_work_guard(io);
  const asio::steady_timer starts_the_reactor(io);  // The others have one too.
  return Calls(io, load, [](size_t, auto handler) { return handler; });
}

double CancelAfter(Load load) {
  asio::io_context io(1);
  return Calls(io, load, [](size_t, auto handler) {
    return asio::cancel_after(kTimeout, std::move(handler));
  });
}

using LoopTimer = asio::basic_waitable_timer<std::chrono::steady_clock,
                                             asio::wait_traits<std::chrono::steady_clock>,
                                             asio::io_context::executor_type>;

std::deque<LoopTimer> MakeTimers(asio::io_context& io, Load load) {
  std::deque<LoopTimer> timers;
  while (timers.size() < load.in_flight) timers.emplace_back(io);
  return timers;
}

double CancelAfterOnKeptTimer(Load load) {
  asio::io_context io(1);
  std::deque<LoopTimer> timers = MakeTimers(io, load);
  return Calls(io, load, [&](size_t i, auto handler) {
    return asio::cancel_after(timers[i], kTimeout, std::move(handler));
  });
}

double CallsWithTimeout(asio::io_context& io, Load load, Scheduler& timers) {
  const double cpu = Calls(io, load, [&](size_t, auto handler) {
    return timer_thread::WithTimeout(timers, kTimeout, std::move(handler));
  });
  Require(timers.GetStats().cancelled == 2 * load.requests + load.in_flight, "a timeout was lost");
  return cpu;
}

double TimeoutOnDriver(Load load) {
  asio::io_context io(1);
  const auto driver = AsioDriver::Create(io).value();
  return CallsWithTimeout(io, load, driver->scheduler());
}

double TimeoutOnThread(Load load) {
  asio::io_context io(1);
  const asio::steady_timer starts_the_reactor(io);
  const auto timers = TimerThread::Create().value();
  return CallsWithTimeout(io, load, *timers);
}

// wait(i, handler) starts a wait, and cancel(i) aborts it.
template <class Wait, class Cancel>
double Waits(asio::io_context& io, Load load, Wait wait, Cancel cancel) {
  size_t ended = 0;
  const auto start = [&](const auto& self, size_t i) -> void {
    wait(i, [&ended, &self, i](ErrorCode error) {
      Require(error == asio::error::operation_aborted, "a wait was not aborted");
      ++ended;
      self(self, i);
    });
  };
  return OnLoop(
      io, load, ended, [&](size_t i) { start(start, i); }, cancel);
}

double SteadyTimer(Load load) {
  asio::io_context io(1);
  std::deque<LoopTimer> timers = MakeTimers(io, load);
  const auto wait = [&](size_t i, auto handler) {
    timers[i].expires_after(kTimeout);
    timers[i].async_wait(std::move(handler));
  };
  return Waits(io, load, wait, [&](size_t i) { timers[i].cancel(); });
}

double Sleep(Load load) {
  asio::io_context io(1);
  const auto driver = AsioDriver::Create(io).value();
  std::vector<asio::cancellation_signal> signals(load.in_flight);
  const auto wait = [&](size_t i, auto handler) {
    timer_thread::AsyncSleepFor(
        driver->scheduler(), kTimeout,
        asio::bind_cancellation_slot(signals[i].slot(), std::move(handler)));
  };
  return Waits(io, load, wait,
               [&](size_t i) { signals[i].emit(asio::cancellation_type::terminal); });
}

template <class Timers>
double ArmAndCancel(Timers& timers, Load load) {
  std::vector<timer_thread::TimerId> ids(load.in_flight);
  const auto arm = [&](size_t i) {
    ids[i] = timers.ScheduleAfter(kTimeout, [&ids, i] { Require(!ids[i], "a timer fired"); });
  };
  for (size_t i = 0; i < load.in_flight; ++i) arm(i);
  size_t oldest = 0;
  return CpuPerRequest(load, [&] {
    for (size_t n = 0; n < load.requests; ++n) {
      Require(timers.Cancel(ids[oldest]) == timer_thread::CancelResult::kCancelled,
              "a timer was lost");
      arm(oldest);
      if (++oldest == load.in_flight) oldest = 0;
    }
  });
}

double PlainTimer(Load load) { return ArmAndCancel(*TimerThread::Create().value(), load); }

double GroupTimer(Load load) {
  const auto timers = TimerThread::Create().value();
  timer_thread::TimerGroup group(*timers);
  return ArmAndCancel(group, load);
}

using Case = double (*)(Load);

struct Row {
  const char* name;
  Case run;
  Case less;   // Its figure in the same round is taken off.
  Case rival;  // The ratio is to the figure of this row.
};

constexpr std::array<Row, 9> kRows = {{
    {"An operation with no timeout", BareCall, nullptr, nullptr},
    {"`cancel_after` adds", CancelAfter, BareCall, CancelAfter},
    {"`cancel_after` on a timer that is kept adds", CancelAfterOnKeptTimer, BareCall, CancelAfter},
    {"`WithTimeout` on an `AsioDriver` adds", TimeoutOnDriver, BareCall, CancelAfter},
    {"`WithTimeout` on a `TimerThread` adds", TimeoutOnThread, BareCall, CancelAfter},
    {"A cancelled wait on a `steady_timer` that is kept", SteadyTimer, nullptr, SteadyTimer},
    {"A cancelled `AsyncSleepFor` on an `AsioDriver`", Sleep, nullptr, SteadyTimer},
    {"`ScheduleAfter` and `Cancel` on a `TimerThread`", PlainTimer, nullptr, PlainTimer},
    {"The same through a `TimerGroup`", GroupTimer, nullptr, PlainTimer},
}};

struct Cell {
  double cpu;
  double ratio;
};
using Column = std::array<Cell, kRows.size()>;

size_t RowOf(Case run) {
  const auto runs_it = [run](const Row& row) { return row.run == run; };
  return static_cast<size_t>(std::find_if(kRows.begin(), kRows.end(), runs_it) - kRows.begin());
}

double Median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

// Differences and ratios are taken within a round, since a machine's speed drifts between them.
Column Measure(Load load, size_t rounds) {
  std::array<std::vector<double>, kRows.size()> figures;
  std::array<std::vector<double>, kRows.size()> ratios;
  for (size_t round = 0; round < rounds; ++round) {
    std::array<double, kRows.size()> cpu = {};
    for (size_t turn = 0; turn < kRows.size(); ++turn) {
      const size_t row = (turn + round) % kRows.size();
      cpu[row] = kRows[row].run(load);
    }
    const auto figure = [&](size_t row) {
      return cpu[row] - (kRows[row].less != nullptr ? cpu[RowOf(kRows[row].less)] : 0);
    };
    for (size_t row = 0; row < kRows.size(); ++row) {
      const Case rival = kRows[row].rival;
      figures[row].push_back(figure(row));
      ratios[row].push_back(rival != nullptr ? figure(row) / figure(RowOf(rival)) : 1);
    }
  }
  Column medians = {};
  for (size_t row = 0; row < kRows.size(); ++row) {
    medians[row] = {Median(figures[row]), Median(ratios[row])};
  }
  return medians;
}

std::string TwoDigits(double value) {
  const double rounded = std::stod(absl::StrFormat("%.1e", value));
  return absl::StrFormat(std::abs(rounded) < 10 ? "%#.2g" : "%.0f", rounded);
}

}  // namespace

int main(int argc, char** argv) {
  const bool smoke = argc == 2 && std::string_view(argv[1]) == "--smoke";
  Require(argc == 1 || smoke, "the only flag is --smoke, which runs each case once and briefly");
  const auto measure = [smoke](size_t in_flight, size_t turns, size_t rounds) {
    return Measure({in_flight, kRequestsPerTurn * (smoke ? 32 : turns)}, smoke ? 1 : rounds);
  };
  const std::array<Column, 2> columns = {measure(1024, 1024, 45), measure(100'000, 4096, 11)};

  std::printf("| CPU for each request | 1,024 in flight, ns | Ratio | 100k, ns | Ratio |\n");
  std::printf("| --- | --: | --: | --: | --: |\n");
  for (size_t row = 0; row < kRows.size(); ++row) {
    std::string line = absl::StrFormat("| %s |", kRows[row].name);
    for (const Column& column : columns) {
      absl::StrAppendFormat(&line, " %s | %s |", TwoDigits(column[row].cpu),
                            kRows[row].rival != nullptr ? TwoDigits(column[row].ratio) : "");
    }
    std::puts(line.c_str());
  }
  std::printf("\nMedians of the rounds, ratios too; timer_thread %s, Boost %d.%d, GCC %s.\n",
              OUR_VERSION, BOOST_VERSION / 100000, BOOST_VERSION / 100 % 1000, __VERSION__);
}
