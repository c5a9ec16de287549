// Not public. The memory of an IdleTracker's connections. A slot never moves and lives as long as
// the table, which is why any handle can be looked up without a lock.

#ifndef TIMER_THREAD_INTERNAL_IDLE_SLOTS_H_
#define TIMER_THREAD_INTERNAL_IDLE_SLOTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/platform.h"

namespace timer_thread::internal {

// No initializers, so that the pages of a new chunk stay untouched until they are used.
struct IdleSlot {
  Atomic<uint64_t> state;  // See idle_wheel.h. The rest is guarded by the tracker's mutex.
  uint64_t key;
  uint32_t filed_under;  // The epoch whose list the slot is in.
  uint32_t previous;
  uint32_t next;
};

class IdleSlots {
 public:
  static constexpr uint32_t kMaxCount = 1'000'000'000;

  // Any thread may call these two.
  uint32_t count() const { return count_.load(); }
  IdleSlot& operator[](uint32_t index) const {
    const Place place = PlaceOf(index);
    return chunks_[place.chunk][place.offset];
  }

  // Adds a slot. False if memory or indexes have run out.
  bool Grow(uint64_t state) {
    const uint32_t index = count();
    if (index == kMaxCount) return false;
    const Place place = PlaceOf(index);
    std::unique_ptr<IdleSlot[]>& chunk = chunks_[place.chunk];
    if (chunk == nullptr) {
      chunk.reset(new (std::nothrow) IdleSlot[place.chunk_size]);
      if (chunk == nullptr) return false;
      memory_bytes_ += place.chunk_size * sizeof(IdleSlot);
    }
    chunk[place.offset].state.store(state);
    count_.store(index + 1);  // Publishes the slot and its chunk.
    return true;
  }

  size_t memory_bytes() const { return memory_bytes_; }

 private:
  struct Place {
    uint32_t chunk;
    uint32_t offset;
    uint32_t chunk_size;
  };

  // Chunks double in size after every four, so a new one adds at most a quarter to the table. The
  // top three bits of the biased index choose the chunk, and the rest are the offset.
  static Place PlaceOf(uint32_t index) {
    constexpr uint32_t kFirstShift = 4;
    const uint32_t biased = index + (4U << kFirstShift);
    const uint32_t shift = static_cast<uint32_t>(absl::bit_width(biased)) - 3;
    const uint32_t size = 1U << shift;
    return {4 * (shift - kFirstShift) + (biased >> shift) - 4, biased & (size - 1), size};
  }

  Atomic<uint32_t> count_{0};
  std::array<std::unique_ptr<IdleSlot[]>, 96> chunks_;  // Enough for kMaxCount.
  size_t memory_bytes_ = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_IDLE_SLOTS_H_
