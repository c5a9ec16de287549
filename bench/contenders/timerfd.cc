// A timerfd for each timer, and a thread in epoll. A slot keeps its descriptor between timers.

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "bench/workloads/run_case.h"

namespace bench {
namespace {

class Timerfds : public Contender {
 public:
  static constexpr size_t kMostLive = 4000;  // Within the usual hard limit on descriptors.
  static constexpr bool kCanReset = true;

  struct Slot {
    int fd = -1;
    Function function = nullptr;
    void* argument = nullptr;
  };

  explicit Timerfds(const Case& /*c*/) {
    rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    std::thread([this] { Loop(); }).detach();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot.function = function;
    slot.argument = argument;
    if (slot.fd < 0) Open(slot);
    Reset(slot, when);
  }
  static bool Cancel(Slot& slot) { return slot.fd >= 0 && Reset(slot, {0, 0}); }
  static bool Reset(Slot& slot, When when) {
    const itimerspec setting = {{0, 0}, {when.deadline() / kSec, when.deadline() % kSec}};
    RequireAccepted(timerfd_settime(slot.fd, TFD_TIMER_ABSTIME, &setting, nullptr) == 0);
    return true;
  }

 private:
  void Open(Slot& slot) const {
    slot.fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    epoll_event event = {EPOLLIN | EPOLLET, {&slot}};
    if (epoll_ctl(epoll_, EPOLL_CTL_ADD, slot.fd, &event) == 0) return;
    std::perror("cannot watch a timerfd");
    std::abort();
  }

  void Loop() const {
    for (std::array<epoll_event, 64> events;;) {
      const int count = epoll_wait(epoll_, events.data(), events.size(), -1);
      for (int i = 0; i < count; ++i) {
        const Slot& slot = *static_cast<Slot*>(events[static_cast<size_t>(i)].data.ptr);
        slot.function(slot.argument);
      }
    }
  }

  const int epoll_ = epoll_create1(0);
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::RunCase<bench::Timerfds>); }
