// The model of shared memory. It has three jobs, all fed by the same accesses.
//
// Values. A store that is weaker than seq_cst waits in its thread's store buffer, as on x86, until
// the buffer is flushed. All else takes effect at once.
//
// Order. Vector clocks follow happens-before as C++ defines it for the memory orders in the source,
// whatever the hardware would give. Two accesses to Plain data that it does not order are a race.
//
// Identity. A thread's history is a hash of which writes it has read. The fingerprint joins all the
// histories and the last write to each word. So two schedules that differ only in the order of
// independent steps have one fingerprint, and the search need go on from only one of them.

#ifndef TESTS_EXPLORE_MEMORY_H_
#define TESTS_EXPLORE_MEMORY_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tests/explore/check.h"

namespace timer_thread::explore {

inline constexpr size_t kMaxThreads = 8;

// An entry counts releases, of which an execution has fewer than it has steps.
using VectorClock = std::array<uint16_t, kMaxThreads>;

inline uint64_t Mix(uint64_t hash, uint64_t value) {
  const __uint128_t product = __uint128_t{hash + 0x9E3779B97F4A7C15} * (value ^ 0xD6E8FEB86659FD93);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// An atomic object.
struct Word {
  static constexpr uint64_t kAlive = 0xA11FE;  // The heap overwrites what is freed.

  uint64_t value = 0;
  uint64_t writer = 0;  // The history of the writing thread, at the write.
  VectorClock released = {};
  uint64_t alive = kAlive;
};

// Stands for data that is not atomic. It has no value: only the order of accesses is checked.
struct Plain {
  VectorClock reads = {};
  VectorClock writes = {};
};

// Stands for a check's own bookkeeping, which threads share with no synchronisation that could hide
// a race. Observing it puts the order of the accesses into the fingerprint, and does nothing else.
struct Ghost {
  uint64_t writer = 0;
};

struct Memory {
  uint64_t fingerprint = 0;
  uint64_t writes = 0;
};

// Memory as one thread sees it.
class View {
 public:
  // `parent` is null for the first thread.
  void Start(Memory& memory, size_t thread, View* parent);
  void Join(const View& ended);

  uint64_t Load(const Word& word, std::memory_order order);
  void Store(Word& word, uint64_t value, std::memory_order order);

  // A read-modify-write is Peek, and then Update, or Load if a comparison fails.
  uint64_t Peek(const Word& word);
  void Update(Word& word, uint64_t value, std::memory_order order);

  bool has_buffered_stores() const { return buffered_ != 0; }
  void Flush();

  void Read(Plain& data, Site site);
  void Write(Plain& data, Site site);
  void Observe(Ghost& ghost);

  // For anything else that the thread learns, such as the time.
  void Absorb(uint64_t value) { Replace(history_, Mix(history_, value)); }

  uint64_t writes_by_others() const { return memory_->writes - own_writes_; }

  // For a report of use after free.
  void set_site(Site site) { site_ = site; }
  Site site() const { return site_; }

 private:
  struct BufferedStore {
    Word* target = nullptr;
    Word content;
  };

  void Replace(uint64_t& part, uint64_t value) {
    memory_->fingerprint += value - part;
    part = value;
  }
  void CheckAlive(const Word& word) const;
  Word NewContent(uint64_t value, std::memory_order order);
  void Commit(Word& word, const Word& content);
  void CountWrite();

  Memory* memory_ = nullptr;
  size_t thread_ = 0;
  uint64_t history_ = 0;
  uint64_t own_writes_ = 0;
  VectorClock clock_ = {};
  Site site_;
  size_t buffered_ = 0;
  std::array<BufferedStore, 8> buffer_;
};

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_MEMORY_H_
