// Recognises a timer id that was seen before, in fixed memory and however ids are made.
//
// It cannot keep billions of them. So it keeps the latest ones, and ever thinner samples of older
// ones: an id that it reports is a repeat, and of a fault that repeats many it finds some.

#ifndef TOOLS_STRESS_ID_SET_H_
#define TOOLS_STRESS_ID_SET_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tools/stress/random.h"

namespace timer_thread::stress {

class IdSet {
 public:
  // False if `id` is known to have been there already. Thread-safe.
  bool Insert(uint64_t id) {
    uint64_t hash = Random(id).Next();
    const size_t place = hash % kPlaces;
    hash /= kPlaces;
    for (size_t tier = 0; tier < kTiers; ++tier, hash /= kThinning) {
      if (ids_[tier * kPlaces + place].exchange(id, std::memory_order_relaxed) == id) return false;
      if (hash % kThinning != 0) break;
    }
    return true;
  }

 private:
  // Each tier takes one in kThinning of the ids of the one before, so the last spans 2^33 ids.
  static constexpr size_t kTiers = 4;
  static constexpr size_t kThinning = 64;
  static constexpr size_t kPlaces = size_t{1} << 15;

  std::vector<std::atomic<uint64_t>> ids_ = std::vector<std::atomic<uint64_t>>(kTiers * kPlaces);
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_ID_SET_H_
