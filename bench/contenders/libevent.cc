// libevent, with its loop on one thread. Events are embedded in the slots, and a fixed timeout is
// registered as a "common timeout", which replaces the heap with a queue.

#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/thread.h>

#include <algorithm>
#include <thread>

#include "bench/workloads/run_case.h"

namespace bench {
namespace {

timeval ToTimeval(Nanos delay) {
  const Nanos micros = (std::max<Nanos>(delay, 0) + kUs - 1) / kUs;
  return {micros / 1'000'000, micros % 1'000'000};
}

class Libevent : public Contender {
 public:
  static constexpr bool kTakesDelays = true;

  struct Slot {
    ~Slot() {
      if (function != nullptr) event_del_block(&timer);
    }

    event timer = {};
    Function function = nullptr;
    void* argument = nullptr;
  };

  explicit Libevent(const Case& c) : common_delay_(c.timeout) {
    evthread_use_pthreads();
    event_config* config = event_config_new();
    // Its default clock is coarse, and fires early by a millisecond or more.
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    base_ = event_base_new_with_config(config);
    event_config_free(config);
    const timeval delay = ToTimeval(common_delay_);
    common_timeout_ = *event_base_init_common_timeout(base_, &delay);
    std::thread([this] { event_base_loop(base_, EVLOOP_NO_EXIT_ON_EMPTY); }).detach();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    if (slot.function == nullptr) event_assign(&slot.timer, base_, -1, 0, Fire, &slot);
    slot.function = function;
    slot.argument = argument;
    const timeval delay = when.delay == common_delay_ ? common_timeout_ : ToTimeval(when.delay);
    RequireAccepted(event_add(&slot.timer, &delay) == 0);
  }
  static bool Cancel(Slot& slot) {
    return slot.function != nullptr && event_del_noblock(&slot.timer) == 0;
  }

 private:
  static void Fire(evutil_socket_t /*fd*/, int16_t /*what*/, void* argument) {
    const Slot& slot = *static_cast<Slot*>(argument);
    slot.function(slot.argument);
  }

  const Nanos common_delay_;
  timeval common_timeout_ = {};
  event_base* base_ = nullptr;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::RunCase<bench::Libevent>); }
