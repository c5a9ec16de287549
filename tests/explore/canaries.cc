// A model that detected nothing would pass every scenario. CTest expects each canary to fail.

#include <array>
#include <memory>

#include "tests/explore/scenario.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::explore {
namespace {

using Flag = internal::Atomic<bool>;

void Deadlock() {
  Flag ready{false};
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
  Flag pulse{false};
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
  Flag* volatile const flag = new Flag(false);
  Race({[&] { flag->store(true); }});
}

void DataRace() {
  Plain data;
  Flag ready{false};
  Race({[&] {
          CurrentView().Write(data, Site::Here());
          ready.store(true, std::memory_order_relaxed);
        },
        [&] {
          if (ready.load()) CurrentView().Read(data, Site::Here());
        }});
}

// Right under any preemption, but not when the holder is frozen.
void HeldUp() {
  Flag locked{false};
  const auto lock_and_unlock = [&] {
    while (locked.load() || locked.exchange(true)) internal::Backoff(0);
    locked.store(false);
  };
  Race({lock_and_unlock, lock_and_unlock});
}

void ReleasedPages() {
  struct {
    int plain = 1;
    Flag flag{true};
  } page;
  Race({[&] { ZeroPages(&page, &page + 1, Site::Here()); }});
  Check(page.plain != 0 || page.flag.load(), "released pages");
}

// The litmus tests. Each fails on an outcome that C++ allows with one choice of orders, and forbids
// with another.

using Order = std::memory_order;
constexpr Order kRelaxed = std::memory_order_relaxed;
constexpr Order kAcquire = std::memory_order_acquire;
constexpr Order kRelease = std::memory_order_release;
constexpr Order kSeqCst = std::memory_order_seq_cst;

template <Order kStore, Order kLoad>
void StoreBuffering() {
  std::array<Flag, 2> flags = {};
  std::array<bool, 2> saw_other = {};
  const auto raise_and_look = [&](size_t own) {
    flags[own].store(true, kStore);
    saw_other[own] = flags[1 - own].load(kLoad);
  };
  Race({[&] { raise_and_look(0); }, [&] { raise_and_look(1); }});
  Check(saw_other[0] || saw_other[1], "store buffering");
}

// No load of an old value gives this one: the store must take effect after the exchange.
template <Order kStore>
void LateStore() {
  Flag first{false};
  Flag second{false};
  bool saw_first = false;
  bool saw_second = false;
  Race({[&] {
          first.store(true, kStore);
          saw_second = second.load();
          second.load();  // A step at which to be preempted.
        },
        [&] {
          second.store(true);
          saw_first = first.exchange(false);
        }});
  Check(saw_first || saw_second, "late store");
}

// The message passes through a third thread.
template <Order kStore, Order kLoad>
void MessagePassing() {
  Flag data{false};
  Flag sent{false};
  Flag passed_on{false};
  Race({[&] {
          data.store(true, kRelaxed);
          sent.store(true, kStore);
        },
        [&] { passed_on.store(sent.load(kLoad), kStore); },
        [&] { Check(!passed_on.load(kLoad) || data.load(kRelaxed), "message passing"); }});
}

// Two readers see two independent writes in opposite orders.
template <Order kLoad>
void IndependentReads() {
  std::array<Flag, 2> flags = {};
  std::array<bool, 2> saw_only = {};
  const auto read = [&](size_t first) {
    saw_only[first] = flags[first].load(kLoad) && !flags[1 - first].load(kLoad);
  };
  Race({[&] { flags[0].store(true); }, [&] { flags[1].store(true); }, [&] { read(0); },
        [&] { read(1); }});
  Check(!saw_only[0] || !saw_only[1], "independent reads");
}

// One reader tells another what it saw, and the other sees something two writes older.
template <Order kStore, Order kLoad>
void ReadCoherence() {
  internal::Atomic<int> count{0};
  internal::Atomic<int> told{0};
  Race({[&] {
          count.store(1, kRelaxed);
          count.store(2, kRelaxed);
        },
        [&] { told.store(count.load(kRelaxed), kStore); },
        [&] {
          const int at_least = told.load(kLoad);
          Check(at_least != 2 || count.load(kRelaxed) != 0, "read coherence");
        }});
}

// Whatever the orders, one thread's reads do not go back, and no update is lost.
void RelaxedCounter() {
  internal::Atomic<int> count{0};
  const auto add = [&] {
    const int before = count.load(kRelaxed);
    Check(count.load(kRelaxed) >= before, "a read went back");
    for (int seen = before; !count.compare_exchange_strong(seen, seen + 1, kRelaxed);) {
    }
    count.fetch_add(1, kRelaxed);
  };
  Race({add, add});
  Check(count.load(kRelaxed) == 4, "an update was lost");
}

}  // namespace

std::vector<Scenario> LitmusTests() {
  return {
      {"litmus_store_buffering", StoreBuffering<kSeqCst, kSeqCst>, 4},
      {"litmus_late_store", LateStore<kSeqCst>, 4},
      {"litmus_message_passing", MessagePassing<kRelease, kAcquire>, 4},
      {"litmus_independent_reads", IndependentReads<kSeqCst>, 4},
      {"litmus_read_coherence", ReadCoherence<kRelease, kAcquire>, 4},
      {"litmus_relaxed_counter", RelaxedCounter, 4},
  };
}

std::vector<Scenario> Canaries() {
  return {
      {"canary_deadlock", Deadlock, 1},
      {"canary_livelock", Livelock, 0},
      {"canary_use_after_free", UseAfterFree, 0},
      {"canary_memory_leak", Leak, 0},
      {"canary_data_race", DataRace, 0},
      {"canary_held_up", HeldUp, 1},
      {"canary_released_pages", ReleasedPages, 0},
      {"canary_store_buffering-release", StoreBuffering<kRelease, kSeqCst>, 1},
      {"canary_store_buffering-acquire", StoreBuffering<kSeqCst, kAcquire>, 1},
      {"canary_late_store", LateStore<kRelease>, 1},
      {"canary_message_passing-store", MessagePassing<kRelaxed, kAcquire>, 1},
      {"canary_message_passing-load", MessagePassing<kRelease, kRelaxed>, 1},
      {"canary_independent_reads", IndependentReads<kAcquire>, 2},
      {"canary_read_coherence", ReadCoherence<kRelaxed, kRelaxed>, 1},
  };
}

}  // namespace timer_thread::explore
