// One workload of real brpc calls over loopback. It knows nothing of timer_thread, and prints its
// figures as "name value" lines for rounds.py.

#include <brpc/channel.h>
#include <brpc/server.h>
#include <bthread/bthread.h>
#include <bthread/countdown_event.h>
#include <butil/fast_rand.h>
#include <butil/fd_guard.h>
#include <gflags/gflags.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "bench/brpc/wall_clock.h"
#include "echo.pb.h"

DEFINE_string(workload, "", "steady, sleepers, outage, busy, burst or clock_step");
DEFINE_double(scale, 1, "Multiplies the length of a workload, the burst and the step");

namespace bench {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Clock = std::chrono::steady_clock;
using Micros = std::chrono::duration<double, std::micro>;

[[noreturn]] void Fail(const char* why) {
  std::fprintf(stderr, "%s\n", why);
  _exit(1);
}

void Require(bool holds, const char* otherwise) {
  if (!holds) Fail(otherwise);
}

Clock::duration Scaled(Micros time) {
  return std::chrono::duration_cast<Clock::duration>(time * FLAGS_scale);
}

size_t Scaled(int count) { return static_cast<size_t>(count * FLAGS_scale) + 1; }

double CpuMicros(clockid_t clock) {
  timespec used = {};
  clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) * 1e6 + static_cast<double>(used.tv_nsec) / 1e3;
}

double ProcessCpuMicros() { return CpuMicros(CLOCK_PROCESS_CPUTIME_ID); }

// Not getrusage, whose peak includes that of the parent before exec.
double PeakMegabytes() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  status >> kilobytes;
  return kilobytes / 1024;
}

// One sample for each call or sleep, in microseconds.
using Samples = std::vector<float>;

float MicrosSince(Clock::time_point time) {
  return static_cast<float>(Micros(Clock::now() - time).count());
}

void Report(double cpu_micros, Samples samples) {
  Require(!samples.empty(), "nothing was measured");
  std::sort(samples.begin(), samples.end());
  std::printf("cpu %f\np50 %f\np99 %f\nmemory %f\n",
              cpu_micros / static_cast<double>(samples.size()), samples[samples.size() / 2],
              samples[samples.size() * 99 / 100], PeakMegabytes());
}

// Each of `count` bthreads repeats `step`, which returns a sample. The first part is a warm-up.
void RepeatOnBthreads(size_t count, const std::function<float()>& step) {
  struct Loop {
    const std::function<float()>* step;
    Clock::time_point start;
    Clock::time_point end;
    Samples samples = {};
    bthread_t id = 0;
  };
  const auto run = [](void* argument) -> void* {
    Loop& loop = *static_cast<Loop*>(argument);
    while (Clock::now() < loop.start) (*loop.step)();
    do {
      loop.samples.push_back((*loop.step)());
    } while (Clock::now() < loop.end);
    return nullptr;
  };
  const Clock::time_point start = Clock::now() + Scaled(300ms);
  std::vector<Loop> loops(count, {&step, start, start + Scaled(1200ms)});
  for (Loop& loop : loops) {
    Require(bthread_start_background(&loop.id, nullptr, run, &loop) == 0, "no bthread");
  }
  std::this_thread::sleep_until(start);
  const double cpu_before = ProcessCpuMicros();
  Samples samples;
  for (const Loop& loop : loops) {
    bthread_join(loop.id, nullptr);
    samples.insert(samples.end(), loop.samples.begin(), loop.samples.end());
  }
  Report(ProcessCpuMicros() - cpu_before, std::move(samples));
}

void Connect(brpc::Channel& channel, const butil::EndPoint& address) {
  brpc::ChannelOptions options;
  options.timeout_ms = 30'000;
  options.connect_timeout_ms = 30'000;
  options.max_retry = 0;
  Require(channel.Init(address, &options) == 0, "no channel");
}

// 32 callers against an echo server. No timer fires, so a sample is the latency of a call.
void Steady() {
  class Echoer : public EchoService {
    void Echo(google::protobuf::RpcController* /*controller*/, const Text* request, Text* reply,
              google::protobuf::Closure* done) override {
      *reply = *request;
      done->Run();
    }
  } echoer;
  brpc::Server server;
  server.AddService(&echoer, brpc::SERVER_DOESNT_OWN_SERVICE);
  Require(server.Start("127.0.0.1:0", nullptr) == 0, "no server");
  brpc::Channel channel;
  Connect(channel, server.listen_address());
  RepeatOnBthreads(32, [&] {
    Text request, reply;
    request.set_text("ping");
    brpc::Controller controller;
    controller.set_timeout_ms(5'000);
    const Clock::time_point start = Clock::now();
    EchoService_Stub(&channel).Echo(&controller, &request, &reply, nullptr);
    Require(reply.text() == "ping", "a call failed");
    return MicrosSince(start);
  });
}

void Sleepers() {
  RepeatOnBthreads(2000, [] {
    const uint64_t length = 10'000 + butil::fast_rand_less_than(20'000);
    const Clock::time_point due = Clock::now() + std::chrono::microseconds(length);
    Require(bthread_usleep(length) == 0, "a sleep failed");
    return MicrosSince(due);
  });
}

// The peer reads the first byte, and then hangs.
void ConnectToAHungPeer(brpc::Channel& channel) {
  butil::EndPoint address;
  butil::str2endpoint("127.0.0.1:0", &address);
  const butil::fd_guard listener(butil::tcp_listen(address));
  Require(butil::get_local_side(listener, &address) == 0, "no listener");
  Connect(channel, address);

  brpc::Controller first;
  const brpc::CallId id = first.call_id();
  Text request, reply;
  EchoService_Stub(&channel).Echo(&first, &request, &reply, brpc::DoNothing());
  char byte = 0;
  Require(read(accept(listener, nullptr, nullptr), &byte, 1) == 1, "no connection");
  brpc::StartCancel(id);
  brpc::Join(id);
}

// Asynchronous calls to hung peers. A sample is the time from a call's deadline to its `done`.
class Outage {
 public:
  // brpc allows a connection 100k open calls, and refuses some before that.
  explicit Outage(size_t calls)
      : samples_(calls), open_(static_cast<int>(calls)), channels_(calls / 40'000 + 1) {
    for (brpc::Channel& channel : channels_) ConnectToAHungPeer(channel);
  }

  void Call(size_t index, std::chrono::milliseconds timeout) {
    auto* call = new OpenCall(samples_[index], open_);
    call->controller.set_timeout_ms(timeout.count());
    call->controller.ignore_eovercrowded();
    call->due = Clock::now() + timeout;
    EchoService_Stub(&channels_[index % channels_.size()])
        .Echo(&call->controller, &request_, &call->reply, call);
  }

  Samples AwaitSamples() {
    open_.wait();
    return std::move(samples_);
  }

 private:
  struct OpenCall : google::protobuf::Closure {
    OpenCall(float& sample, bthread::CountdownEvent& open) : sample(sample), open(open) {}

    void Run() override {
      sample = MicrosSince(due);
      if (controller.ErrorCode() != brpc::ERPCTIMEDOUT) Fail(controller.ErrorText().c_str());
      bthread::CountdownEvent& event = open;
      delete this;
      event.signal();
    }

    float& sample;
    bthread::CountdownEvent& open;
    Clock::time_point due;
    brpc::Controller controller;
    Text reply;
  };

  Samples samples_;
  bthread::CountdownEvent open_;
  std::vector<brpc::Channel> channels_;
  const Text request_;
};

// 20k calls a second, each with 100 ms to live. The CPU of the spinning threads is left out.
void PacedOutage(size_t spinners_for_each_core) {
  const size_t calls = Scaled(30'000);
  Outage outage(calls);
  std::atomic<bool> over{false};
  std::vector<std::thread> spinners(spinners_for_each_core * std::thread::hardware_concurrency());
  for (std::thread& spinner : spinners) {
    spinner = std::thread([&] {
      while (!over.load()) continue;
    });
  }
  const auto cpu_of_the_rest = [&] {
    double spun = 0;
    for (std::thread& spinner : spinners) {
      clockid_t clock = {};
      pthread_getcpuclockid(spinner.native_handle(), &clock);
      spun += CpuMicros(clock);
    }
    return ProcessCpuMicros() - spun;
  };

  const double cpu_before = cpu_of_the_rest();
  Clock::time_point next = Clock::now();
  for (size_t i = 0; i < calls; ++i) {
    std::this_thread::sleep_until(next += 50us);
    outage.Call(i, 100ms);
  }
  Samples samples = outage.AwaitSamples();
  const double cpu = cpu_of_the_rest() - cpu_before;
  over.store(true);
  for (std::thread& spinner : spinners) spinner.join();
  Report(cpu, std::move(samples));
}

// 300k calls, made as fast as can be, whose deadlines all fall in one millisecond.
void Burst() {
  const size_t calls = Scaled(300'000);
  Outage outage(calls);
  const double cpu_before = ProcessCpuMicros();
  const Clock::time_point deadline = Clock::now() + Scaled(2500ms);
  size_t too_late = 0;
  for (size_t i = 0; i < calls; ++i) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left < 1ms) ++too_late;
    outage.Call(i, std::max(left, 1ms));
  }
  Samples samples = outage.AwaitSamples();
  Report(ProcessCpuMicros() - cpu_before, std::move(samples));
  std::printf("missed_the_burst %zu\n", too_late);
}

// The wall clock steps back 5 s while 1,000 calls wait, with timeouts from 200 to 400 ms.
void ClockStep() {
  constexpr size_t kCalls = 1000;
  Outage outage(kCalls);
  const double cpu_before = ProcessCpuMicros();
  for (size_t i = 0; i < kCalls; ++i) outage.Call(i, 200ms + std::chrono::milliseconds(i % 200));
  StepWallClockBack(Scaled(5s));
  Samples samples = outage.AwaitSamples();
  Report(ProcessCpuMicros() - cpu_before, std::move(samples));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  GFLAGS_NAMESPACE::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const std::map<std::string, void (*)()> workloads = {
      {"steady", bench::Steady},
      {"sleepers", bench::Sleepers},
      {"outage", [] { bench::PacedOutage(0); }},
      {"busy", [] { bench::PacedOutage(2); }},
      {"burst", bench::Burst},
      {"clock_step", bench::ClockStep},
  };
  bench::Require(workloads.count(FLAGS_workload) == 1, "no such -workload: see -helpshort");
  bench::Require(FLAGS_scale > 0 && FLAGS_scale <= 100, "-scale must be above 0, and at most 100");
  workloads.at(FLAGS_workload)();

  const bool ours = !bvar::Variable::describe_exposed("bthread_timer_overdue_us").empty();
  std::printf("timer %s\nrevision %s\n", ours ? "ours" : "stock",
              bvar::Variable::describe_exposed("rpc_revision").c_str());
  std::fflush(stdout);
  _exit(0);  // brpc's threads are still running.
}
