// An exact set of billions of timer ids in little memory.
//
// It splits an id into a lane (the low bits) and a number, and keeps one range of numbers for each
// lane. What does not adjoin its range is kept apart as a stray, until the gap has closed. So the
// answers are right for any ids at all; only the size relies on how the library makes them.

#ifndef TOOLS_STRESS_ID_SET_H_
#define TOOLS_STRESS_ID_SET_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "timer_thread/internal/store/geometry.h"

namespace timer_thread::stress {

class IdSet {
 public:
  // Ids beyond the last lane are all strays.
  explicit IdSet(size_t lanes) : lanes_(lanes) {}

  // False if `id` was there already. Thread-safe.
  bool Insert(uint64_t id) {
    const uint64_t lane = id % (uint64_t{1} << internal::kIndexBits);
    const uint64_t number = id >> internal::kIndexBits;
    uint64_t end = number;
    if (lane < lanes_.size() && number != 0 &&
        lanes_[lane].end.compare_exchange_strong(end, number + 1, std::memory_order_relaxed)) {
      return true;
    }
    return InsertOutOfTurn(lane, number);
  }

 private:
  // Set in `end` to send every insertion through the mutex, as it must while strays lie ahead.
  static constexpr uint64_t kDetour = uint64_t{1} << 63;

  struct Lane {
    uint64_t begin = 0;            // Guarded by mutex_.
    std::atomic<uint64_t> end{0};  // 0 until the first id.
  };

  bool InsertOutOfTurn(uint64_t lane, uint64_t number) {
    const std::lock_guard lock(mutex_);
    if (lane >= lanes_.size()) return strays_.emplace(lane, number).second;
    Lane& range = lanes_[lane];
    uint64_t end = range.end.fetch_or(kDetour) & ~kDetour;
    if (end == 0) range.begin = end = number;
    const bool in_range = range.begin <= number && number < end;
    const bool inserted = !in_range && strays_.emplace(lane, number).second;
    while (strays_.erase({lane, end}) != 0) ++end;
    const auto next = strays_.lower_bound({lane, end});
    range.end.store(next != strays_.end() && next->first == lane ? end | kDetour : end);
    return inserted;
  }

  std::vector<Lane> lanes_;
  std::mutex mutex_;
  std::set<std::pair<uint64_t, uint64_t>> strays_;
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_ID_SET_H_
