// Not public. Which blocks of a slab are in memory, and how many timers ended in blocks that have
// since been given back. A reader gets both as of one instant, and waits for no writer.

#ifndef TIMER_THREAD_INTERNAL_STORE_LEDGER_H_
#define TIMER_THREAD_INTERNAL_STORE_LEDGER_H_

#include <array>
#include <cstdint>

#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

// Sets of blocks are words, with a bit for each.
class Ledger {
 public:
  struct Reading {
    uint64_t releases;
    uint64_t present;  // The blocks in memory.
    uint64_t ended;
  };

  // For the thread that holds the block.
  void AddPresent(uint64_t block) { revived_.fetch_xor(block); }

  // For one thread at a time, before the blocks' memory changes.
  void AddReleased(uint64_t blocks, uint64_t ended_in_them) {
    const uint64_t releases = releases_.load();
    const Totals& old = totals_[releases % 2];
    Totals& next = totals_[(releases + 1) % 2];
    next.released.store(old.released.load() ^ blocks);
    next.ended.store(old.ended.load() + ended_in_them);
    releases_.store(releases + 1);
  }

  Reading Read() const {
    for (;;) {
      const uint64_t releases = releases_.load();
      const Totals& totals = totals_[releases % 2];
      const Reading reading = {releases, revived_.load() ^ totals.released.load(),
                               totals.ended.load()};
      if (IsCurrent(reading)) return reading;
    }
  }

  // If true, no block of `reading` has been given back since.
  bool IsCurrent(const Reading& reading) const { return releases_.load() == reading.releases; }

 private:
  struct Totals {
    Atomic<uint64_t> released{0};  // A block's bit flips each time that it is given back.
    Atomic<uint64_t> ended{0};
  };

  Atomic<uint64_t> revived_{0};  // A block's bit flips each time that it is brought into memory.
  Atomic<uint64_t> releases_{0};
  std::array<Totals, 2> totals_;  // The one that releases_ does not pick is being written.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_LEDGER_H_
