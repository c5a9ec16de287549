// What a timeout that never fires costs under Asio, and in a TimerGroup.
//
// Each case keeps a number of requests in flight with 30 s timeouts. The oldest ends, and another
// starts in its place. A sample is the CPU of the whole process for each request, in nanoseconds.

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "bench/asio/common.h"
#include "timer_thread/timer_group.h"

namespace timer_thread::asio_bench {
namespace {

constexpr std::chrono::seconds kTimeout(30);
constexpr size_t kRequestsPerTurn = 64;  // Of the loop.

// Several threads have a strand each, and share the requests equally.
struct Load {
  int threads;
  size_t in_flight;
  size_t requests;  // A multiple of threads * kRequestsPerTurn.
};

// Calls `run` twice, the first time to warm up. It must make load.requests requests.
template <class Run>
double CpuPerRequest(Load load, Run run) {
  run();
  const double start = CpuNanos();
  run();
  return (CpuNanos() - start) / static_cast<double>(load.requests);
}

// The requests of one strand.
struct alignas(64) Share {
  asio::any_io_executor executor;
  size_t first = 0;  // Of its places.
  size_t size = 0;
  size_t oldest = 0;
  size_t to_end = 0;       // In this run.
  size_t to_complete = 0;  // A handler may run later than the end of its request.
};

// Calls start(share, i) for each place, and then end(i) for each in turn, on the loop. The handler
// of a request must decrement share.to_complete, and start the next request in its place. Until
// it has, end(i) returns false.
template <class Start, class End>
double OnLoop(Loop& loop, Load load, Start start, End end) {
  std::vector<Share> shares(static_cast<size_t>(load.threads));
  const size_t size = load.in_flight / shares.size();
  for (size_t i = 0; i < shares.size(); ++i) {
    shares[i] = {loop.NewExecutor(), i * size, size};
    for (size_t place = 0; place < size; ++place) start(shares[i], i * size + place);
  }
  return CpuPerRequest(load, [&] {
    std::atomic<size_t> unfinished{shares.size()};
    const auto turn = [&](const auto& self, Share& share) -> void {
      if (share.to_complete == 0) {
        if (--unfinished == 0) loop.io.stop();
        return;
      }
      for (size_t i = 0; i < kRequestsPerTurn && share.to_end > 0; ++i, --share.to_end) {
        if (!end(share.first + share.oldest)) break;
        if (++share.oldest == share.size) share.oldest = 0;
      }
      asio::post(share.executor, [&self, &share] { self(self, share); });
    };
    for (Share& share : shares) {
      share.to_end = share.to_complete = load.requests / shares.size();
      asio::post(share.executor, [&] { turn(turn, share); });
    }
    loop.Run();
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

  bool Reply() {
    if (call_ == nullptr) return false;
    std::exchange(call_, nullptr)->End(/*replied=*/true);
    return true;
  }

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
double Calls(Loop& loop, Load load, Wrap wrap) {
  std::vector<Peer> peers(load.in_flight);
  const auto start = [&](const auto& self, Share& share, size_t i) -> void {
    peers[i].AsyncCall(share.executor, wrap(i, [&share, &self, i](ErrorCode) {
                         --share.to_complete;
                         self(self, share, i);
                       }));
  };
  return OnLoop(
      loop, load, [&](Share& share, size_t i) { start(start, share, i); },
      [&](size_t i) { return peers[i].Reply(); });
}

double BareCall(Load load) {
  Loop loop(load.threads);
  const auto work = asio::make_work_guard(loop.io);
  const asio::steady_timer starts_the_reactor(loop.io);  // The others have one too.
  return Calls(loop, load, [](size_t, auto handler) { return handler; });
}

double CancelAfter(Load load) {
  Loop loop(load.threads);
  return Calls(loop, load, [](size_t, auto handler) {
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
  Loop loop(load.threads);
  std::deque<LoopTimer> timers = MakeTimers(loop.io, load);
  return Calls(loop, load, [&](size_t i, auto handler) {
    return asio::cancel_after(timers[i], kTimeout, std::move(handler));
  });
}

double CallsWithTimeout(Loop& loop, Load load, Scheduler& timers) {
  const double cpu = Calls(loop, load, [&](size_t, auto handler) {
    return WithTimeout(timers, kTimeout, std::move(handler));
  });
  Require(timers.GetStats().cancelled == 2 * load.requests + load.in_flight, "a timeout was lost");
  return cpu;
}

double TimeoutOnDriver(Load load) {
  Loop loop(load.threads);
  const auto driver = AsioDriver::Create(loop.io).value();
  return CallsWithTimeout(loop, load, driver->scheduler());
}

double TimeoutOnThread(Load load) {
  Loop loop(load.threads);
  const asio::steady_timer starts_the_reactor(loop.io);
  const auto timers = TimerThread::Create().value();
  return CallsWithTimeout(loop, load, *timers);
}

// wait(i, handler) starts a wait, and cancel(i) aborts it.
template <class Wait, class Cancel>
double Waits(Loop& loop, Load load, Wait wait, Cancel cancel) {
  const auto start = [&](const auto& self, Share& share, size_t i) -> void {
    wait(i, [&share, &self, i](ErrorCode error) {
      Require(error == asio::error::operation_aborted, "a wait was not aborted");
      --share.to_complete;
      self(self, share, i);
    });
  };
  return OnLoop(
      loop, load, [&](Share& share, size_t i) { start(start, share, i); },
      [&](size_t i) {
        cancel(i);
        return true;
      });
}

double SteadyTimer(Load load) {
  Loop loop(load.threads);
  std::deque<LoopTimer> timers = MakeTimers(loop.io, load);
  const auto wait = [&](size_t i, auto handler) {
    timers[i].expires_after(kTimeout);
    timers[i].async_wait(std::move(handler));
  };
  return Waits(loop, load, wait, [&](size_t i) { timers[i].cancel(); });
}

double Sleep(Load load) {
  Loop loop(load.threads);
  const auto driver = AsioDriver::Create(loop.io).value();
  std::vector<asio::cancellation_signal> signals(load.in_flight);
  const auto wait = [&](size_t i, auto handler) {
    AsyncSleepFor(driver->scheduler(), kTimeout,
                  asio::bind_cancellation_slot(signals[i].slot(), std::move(handler)));
  };
  return Waits(loop, load, wait,
               [&](size_t i) { signals[i].emit(asio::cancellation_type::terminal); });
}

template <class Timers>
double ArmAndCancel(Timers& timers, Load load) {
  std::vector<TimerId> ids(load.in_flight);
  const auto arm = [&](size_t i) {
    ids[i] = timers.ScheduleAfter(kTimeout, [&ids, i] { Require(!ids[i], "a timer fired"); });
  };
  for (size_t i = 0; i < load.in_flight; ++i) arm(i);
  size_t oldest = 0;
  return CpuPerRequest(load, [&] {
    for (size_t n = 0; n < load.requests; ++n) {
      Require(timers.Cancel(ids[oldest]) == CancelResult::kCancelled, "a timer was lost");
      arm(oldest);
      if (++oldest == load.in_flight) oldest = 0;
    }
  });
}

double PlainTimer(Load load) { return ArmAndCancel(*TimerThread::Create().value(), load); }

double GroupTimer(Load load) {
  const auto timers = TimerThread::Create().value();
  TimerGroup group(*timers);
  return ArmAndCancel(group, load);
}

struct Row {
  const char* name;
  double (*run)(Load);
  bool on_several_threads;
};

constexpr std::array<Row, 9> kRows = {{
    {"no timeout", BareCall, true},
    {"cancel_after", CancelAfter, true},
    {"cancel_after, kept timer", CancelAfterOnKeptTimer, false},
    {"WithTimeout, AsioDriver", TimeoutOnDriver, true},
    {"WithTimeout, TimerThread", TimeoutOnThread, true},
    {"steady_timer", SteadyTimer, false},
    {"AsyncSleepFor", Sleep, false},
    {"plain timer", PlainTimer, false},
    {"TimerGroup", GroupTimer, false},
}};

}  // namespace

void MeasureCost(bool smoke) {
  const auto measure = [smoke](const char* column, int threads, size_t in_flight, size_t turns,
                               size_t rounds) {
    const Load load = {threads, in_flight, kRequestsPerTurn * (smoke ? 32 : turns)};
    for (size_t round = 0; round < (smoke ? 1 : rounds); ++round) {
      for (size_t turn = 0; turn < kRows.size(); ++turn) {
        const Row& row = kRows[(turn + round) % kRows.size()];
        if (threads > 1 && !row.on_several_threads) continue;
        PrintSample("asio", row.name, column, round, row.run(load));
      }
    }
  };
  measure("1,024 in flight", 1, 1024, 1024, 35);
  measure("100k", 1, 100'000, 4096, 7);
  measure("1,024, four threads", 4, 1024, 1024, 15);
}

}  // namespace timer_thread::asio_bench
