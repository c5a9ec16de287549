// Not public. A slab is eight neighbouring blocks, in pages of their own. It is the unit that a
// bucket owns, and that one bucket may steal from another.
//
// Only the thread or the bucket that has locked a slab may arm its tasks, or commit or decommit its
// blocks. Any thread may read its state words, and cancel, move or run its timers. The lock is only
// ever tried, so a thread that stops while it holds one keeps nobody waiting.
//
// The lock's word also has a version, which each steal raises. A bucket owns a slab by knowing its
// present version. So a thief needs neither the victim's mutex nor its help: the victim finds out
// when it next tries to lock the slab.

#ifndef TIMER_THREAD_INTERNAL_STORE_SLAB_H_
#define TIMER_THREAD_INTERNAL_STORE_SLAB_H_

#include <cassert>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/store/block.h"

namespace timer_thread::internal {

// The ownership of a slab, which lasts until the slab is stolen.
struct Lease {
  uint32_t slab;
  uint32_t version;
};

// A reference to a slab, passed by value.
class Slab {
 public:
  explicit Slab(Block any_block)
      : segment_(any_block.segment), number_(any_block.number / kBlocksPerSlab) {}

  Block block(uint32_t i) const { return {segment_, number_ * kBlocksPerSlab + i}; }
  SlabHeader& header() const { return segment_->slabs[number_ % kSlabsPerSegment]; }

  uint32_t version() const { return header().lock.load() & ~kLocked; }
  bool IsLocked() const { return (header().lock.load() & kLocked) != 0; }

  // Fails if the slab is locked, or has another version.
  bool TryLock(uint32_t version) const {
    return header().lock.compare_exchange_strong(version, version | kLocked);
  }

  // Locks the slab, and ends the lease of its previous owner. Fails if it is locked.
  std::optional<Lease> TrySteal() const {
    uint32_t seen = version();
    const Lease lease = {number_, seen + kOneVersion};
    if (!header().lock.compare_exchange_strong(seen, lease.version | kLocked)) return std::nullopt;
    return lease;
  }

  void Unlock() const {
    [[maybe_unused]] const uint32_t before = header().lock.fetch_sub(kLocked);
    assert((before & kLocked) != 0);
  }

 private:
  // If the version wraps round, two buckets may both own the slab. They still lock it in turn.
  static constexpr uint32_t kLocked = 1;
  static constexpr uint32_t kOneVersion = 2;

  Segment* segment_;
  uint32_t number_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_SLAB_H_
