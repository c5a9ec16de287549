// Not public. A set of small numbers that finds its next member quickly, however sparse it is. It
// is a bitmap, with a second bitmap that shows which words of the first are not zero.

#ifndef TIMER_THREAD_INTERNAL_BASE_INDEX_SET_H_
#define TIMER_THREAD_INTERNAL_BASE_INDEX_SET_H_

#include <cstdint>
#include <vector>

#include "absl/numeric/bits.h"

namespace timer_thread::internal {

inline constexpr uint32_t kNoIndex = ~uint32_t{0};

// The first bit that is set in an array of 64-bit words, at `from` or later; or kNoIndex.
template <class Words>
uint32_t NextSetBit(const Words& words, uint32_t from) {
  uint64_t wanted = ~uint64_t{0} << from % 64;
  for (uint32_t word = from / 64; word < words.size(); ++word, wanted = ~uint64_t{0}) {
    const uint64_t found = words[word] & wanted;
    if (found != 0) return word * 64 + static_cast<uint32_t>(absl::countr_zero(found));
  }
  return kNoIndex;
}

template <class Words>
void SetBit(Words& words, uint32_t bit) {
  words[bit / 64] |= uint64_t{1} << bit % 64;
}

template <class Words>
void ClearBit(Words& words, uint32_t bit) {
  words[bit / 64] &= ~(uint64_t{1} << bit % 64);
}

class IndexSet {
 public:
  // Allows members up to `index`, which must not fall from call to call. Only this allocates.
  void Cover(uint32_t index) {
    summary_.resize(index / 64 / 64 + 1);
    words_.resize(index / 64 + 1);
  }

  void Insert(uint32_t index) {
    SetBit(words_, index);
    SetBit(summary_, index / 64);
  }

  void Erase(uint32_t index) {
    ClearBit(words_, index);
    if (words_[index / 64] == 0) ClearBit(summary_, index / 64);
  }

  // The least member that is `from` or more, or kNoIndex.
  uint32_t Next(uint32_t from) const {
    const uint32_t first = from / 64;
    if (first < words_.size() && words_[first] >> from % 64 != 0) return NextSetBit(words_, from);
    const uint32_t word = NextSetBit(summary_, first + 1);
    return word == kNoIndex ? kNoIndex : NextSetBit(words_, word * 64);
  }

 private:
  std::vector<uint64_t> words_;
  std::vector<uint64_t> summary_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_INDEX_SET_H_
