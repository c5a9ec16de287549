// Not public. The memory of an IdleTracker's connections. A slot never moves and lives as long as
// the table, which is why any handle can be looked up without a lock.

#ifndef TIMER_THREAD_INTERNAL_ADDONS_IDLE_SLOTS_H_
#define TIMER_THREAD_INTERNAL_ADDONS_IDLE_SLOTS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

struct IdleSlot {
  Atomic<uint64_t> state{0};  // See idle_wheel.h. The rest is guarded by the tracker's mutex.
  uint64_t key = 0;
  uint32_t filed_under = 0;  // The epoch whose list the slot is in.
  uint32_t previous = 0;
  uint32_t next = 0;
};

class IdleSlots {
 public:
  static constexpr uint32_t kMaxCount = 1'000'000'000;

  IdleSlots() = default;
  IdleSlots(const IdleSlots&) = delete;
  IdleSlots& operator=(const IdleSlots&) = delete;
  ~IdleSlots() {
    for (uint32_t first = 0; first < count(); first += kChunkSize) delete ChunkOf(first);
  }

  // Any thread may call these two.
  uint32_t count() const { return count_.load(); }
  IdleSlot& operator[](uint32_t index) const { return (*ChunkOf(index))[index % kChunkSize]; }

  // Adds a slot. False if memory or indexes have run out.
  bool Grow(uint64_t state) {
    const uint32_t index = count();
    if (index == kMaxCount) return false;
    if (index % kChunkSize == 0 && !TryAllocating([&] { AddChunk(index / kChunkSize); })) {
      return false;
    }
    (*this)[index].state.store(state);
    count_.store(index + 1);  // Publishes the slot, its chunk and a directory that has it.
    return true;
  }

  size_t memory_bytes() const { return memory_bytes_; }

 private:
  static constexpr uint32_t kChunkSize = 256;
  using Chunk = std::array<IdleSlot, kChunkSize>;

  Chunk* ChunkOf(uint32_t index) const { return directory_.load()[index / kChunkSize]; }

  void AddChunk(size_t number) {
    if (directories_.empty() || number == directories_.back().size()) {
      std::vector<Chunk*> larger(2 * number + 1);
      std::copy_n(directory_.load(), number, larger.begin());
      directory_.store(directories_.emplace_back(std::move(larger)).data());
      memory_bytes_ += directories_.back().size() * sizeof(void*);
    }
    directories_.back()[number] = new Chunk;
    memory_bytes_ += sizeof(Chunk);
  }

  Atomic<uint32_t> count_{0};
  Atomic<Chunk**> directory_{nullptr};

  // The last is current. A touch may still be reading an earlier one.
  std::vector<std::vector<Chunk*>> directories_;
  size_t memory_bytes_ = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ADDONS_IDLE_SLOTS_H_
