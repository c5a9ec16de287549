// A model that detected nothing would pass every scenario. CTest expects each of these to fail.

#include <array>
#include <memory>

#include "tests/explore/scenario.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::explore {
namespace {

using Flag = internal::Atomic<bool>;

void Deadlock() {
  Flag ready;
  const internal::Atomic<uint32_t> unchanging{0};
  Race({[&] {
          if (!ready.load()) internal::FutexWait(unchanging, 0, kNever);
        },
        [&] {
          ready.store(true);
          internal::FutexWakeOne(&unchanging);
        }});
}

void Livelock() {
  Flag pulse;
  Race({[&] {
          while (!pulse.load()) internal::Backoff(0);
        },
        [&] {
          pulse.store(true);
          pulse.store(false);
        }});
}

void UseAfterFree() {
  auto owner = std::make_unique<Flag>();
  Flag& flag = *owner;
  Race({[&] { flag.store(true); }, [&] { owner.reset(); }});
}

void Leak() {
  Flag* volatile const flag = new Flag;
  Race({[&] { flag->store(true); }});
}

void DataRace() {
  Plain data;
  Flag ready;
  Race({[&] {
          CurrentView().Write(data, Site::Here());
          ready.store(true, std::memory_order_relaxed);
        },
        [&] {
          if (ready.load()) CurrentView().Read(data, Site::Here());
        }});
}

void StoreBuffering() {
  std::array<Flag, 2> flags;
  std::array<bool, 2> saw_other = {};
  const auto raise_and_look = [&](size_t own) {
    flags[own].store(true, std::memory_order_release);
    saw_other[own] = flags[1 - own].load();
    flags[own].load();  // A step at which to be preempted.
  };
  Race({[&] { raise_and_look(0); }, [&] { raise_and_look(1); }});
  Check(saw_other[0] || saw_other[1], "store buffering");
}

}  // namespace

std::vector<Scenario> Canaries() {
  return {
      {"canary_deadlock", Deadlock, 1},           {"canary_livelock", Livelock, 0},
      {"canary_use_after_free", UseAfterFree, 0}, {"canary_memory_leak", Leak, 0},
      {"canary_data_race", DataRace, 0},          {"canary_store_buffering", StoreBuffering, 1},
  };
}

}  // namespace timer_thread::explore
