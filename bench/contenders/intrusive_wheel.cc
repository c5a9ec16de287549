// A hierarchical timing wheel for one thread: no lock, no allocation, and a cancel that unlinks its
// timer at once. The tick is about a millisecond.

#include <algorithm>
#include <array>

#include "bench/workloads/requests.h"

namespace bench {
namespace {

class IntrusiveWheel : public Contender {
 public:
  struct Slot {
    Slot* next = nullptr;
    Slot** pointed_from = nullptr;  // Null when not in the wheel.
    uint64_t tick = 0;
    Call call;
  };

  explicit IntrusiveWheel(const Case& /*c*/) {}

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot.call = {function, argument};
    slot.tick = std::max(TickOf(when.deadline()), present_) + 1;
    Link(slot);
  }

  static bool Cancel(Slot& slot) {
    if (slot.pointed_from == nullptr) return false;
    *slot.pointed_from = slot.next;
    if (slot.next != nullptr) slot.next->pointed_from = slot.pointed_from;
    slot.pointed_from = nullptr;
    return true;
  }

  void Poll(Nanos now) {
    while (present_ < TickOf(now)) {
      ++present_;
      // The level of the highest digit that has just changed: the lower ones are empty.
      Slot*& list = ListOf(present_, LevelOf(present_ ^ (present_ - 1)));
      while (Slot* const slot = list) {
        Cancel(*slot);
        slot->tick == present_ ? slot->call() : Link(*slot);
      }
    }
  }

 private:
  static constexpr unsigned kTickBits = 20;
  static constexpr unsigned kDigitBits = 8;

  static uint64_t TickOf(Nanos time) { return static_cast<uint64_t>(time) >> kTickBits; }
  static unsigned LevelOf(uint64_t difference) {
    return static_cast<unsigned>(63 - __builtin_clzll(difference)) / kDigitBits;
  }
  Slot*& ListOf(uint64_t tick, unsigned level) {
    return lists_[level][(tick >> level * kDigitBits) % (1U << kDigitBits)];
  }

  // On the level of the highest digit in which its tick differs from the present.
  void Link(Slot& slot) {
    Slot*& list = ListOf(slot.tick, LevelOf(slot.tick ^ present_));
    slot.next = list;
    slot.pointed_from = &list;
    if (list != nullptr) list->pointed_from = &slot.next;
    list = &slot;
  }

  std::array<std::array<Slot*, 1U << kDigitBits>, (64 - kTickBits) / kDigitBits + 1> lists_ = {};
  uint64_t present_ = TickOf(Now());
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return WorkerMain(argc, argv, bench::RunRequestCase<bench::IntrusiveWheel>);
}
