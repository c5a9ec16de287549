// The model of shared memory. It has three jobs, all fed by the same accesses.
//
// Values. Each atomic object keeps its writes in the order in which they took effect. A load may
// return any of them that C++ allows: none older than one that was written or read before it in
// happens-before, and for a seq_cst load, none older than one that a seq_cst access has touched. A
// store that is weaker than seq_cst may also take effect late, from a store buffer as on x86.
//
// Order. Vector clocks follow happens-before as C++ defines it for the memory orders in the source,
// whatever the hardware would give. Two accesses to Plain data that it does not order are a race.
//
// Identity. A thread's history is a hash of which writes it has read. The fingerprint joins all the
// histories and the writes to each word. So two schedules that differ only in the order of
// independent steps have one fingerprint, and the search need go on from only one of them.

#ifndef TESTS_EXPLORE_MEMORY_H_
#define TESTS_EXPLORE_MEMORY_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "tests/explore/check.h"

namespace timer_thread::explore {

inline constexpr size_t kMaxThreads = 8;

// An entry counts releases, of which an execution has fewer than it has steps.
using VectorClock = std::array<uint16_t, kMaxThreads>;

inline uint64_t Mix(uint64_t hash, uint64_t value) {
  const __uint128_t product = __uint128_t{hash + 0x9E3779B97F4A7C15} * (value ^ 0xD6E8FEB86659FD93);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// An atomic object. Its bytes hold its newest value, and the rest is kept in Memory, so that the
// library's structures have their real layout.
struct Word {
  void* address = nullptr;
  size_t size = 0;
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

// One write to a Word.
struct Version {
  uint64_t value = 0;
  uint64_t writer = 0;  // The history of the writing thread, at the write.
  VectorClock released = {};
  VectorClock first_access = {};  // When each thread first wrote or read it. 0: it has not.
  bool accessed_seq_cst = false;
  Version* previous = nullptr;
};

// What all threads share.
class Memory {
 public:
  struct Location {
    Word word;
    uint64_t execution = 0;
    uint64_t writers = 0;  // Its part of the fingerprint.
    Version* newest = nullptr;
  };

  // Starts an execution. `choose_age` returns a number below its argument, where 0 is the newest.
  void Reset(uint32_t (*choose_age)(uint32_t count));

  // Null unless the execution has used an atomic object that starts at this address.
  const Location* Find(const void* address);
  void Forget(const void* address);

  uint64_t fingerprint() const { return fingerprint_; }

 private:
  friend class View;

  static constexpr int kLocationBits = 14;

  Location& SlotOf(const void* address);
  Location& Locate(Word word, Site site);
  Version& NewVersion();

  uint32_t (*choose_age_)(uint32_t) = nullptr;
  uint64_t fingerprint_ = 0;
  uint64_t writes_ = 0;
  uint64_t execution_ = 0;
  size_t location_count_ = 0;
  size_t version_count_ = 0;
  std::array<Location, size_t{1} << kLocationBits> locations_;
  std::array<Version, size_t{1} << 16> versions_;
};

// Memory as one thread sees it.
class View {
 public:
  // `parent` is null for the first thread.
  void Start(Memory& memory, size_t thread, View* parent);
  void Join(const View& ended);

  uint64_t Load(Word word, std::memory_order order);
  void Store(Word word, uint64_t value, std::memory_order order);

  // The newest value, as the kernel reads it.
  uint64_t LoadNewest(Word word, std::memory_order order);

  // A read-modify-write is Peek, and then Update.
  uint64_t Peek(Word word);
  void Update(Word word, uint64_t value, std::memory_order order);

  // Returns the value seen. One that fails is a load, and may see an old value too.
  uint64_t CompareExchange(Word word, uint64_t expected, uint64_t desired,
                           std::memory_order success, std::memory_order failure);

  bool has_buffered_stores() const { return buffered_ != 0; }
  void Flush();

  void Read(Plain& data, Site site);
  void Write(Plain& data, Site site);
  void Observe(Ghost& ghost);

  // For anything else that the thread learns, such as the time.
  void Absorb(uint64_t value) { Replace(history_, Mix(history_, value)); }

  // Rises whenever this thread's loads might give something new: at a write by another thread, and
  // after a load of its own that gave an old value.
  uint64_t news() const { return memory_->writes_ - own_writes_ + old_loads_; }

  // For a report of use after free.
  void set_site(Site site) { site_ = site; }
  Site site() const { return site_; }

 private:
  struct BufferedStore {
    Word target;
    Version* version = nullptr;
  };

  void Replace(uint64_t& part, uint64_t value) {
    memory_->fingerprint_ += value - part;
    part = value;
  }
  bool HidesOlder(const Version& version, std::memory_order order) const;
  Version& Choose(Word word, std::memory_order order, std::optional<uint64_t> old_other_than);
  void Access(Version& version, std::memory_order order);
  uint64_t ReadFrom(Version& version, std::memory_order order);
  Version& NewVersion(uint64_t value, std::memory_order order);
  void Commit(Word word, Version& version);
  void CountWrite();

  Memory* memory_ = nullptr;
  size_t thread_ = 0;
  uint64_t history_ = 0;
  uint64_t own_writes_ = 0;
  uint64_t old_loads_ = 0;
  VectorClock clock_ = {};
  Site site_;
  size_t buffered_ = 0;
  std::array<BufferedStore, 8> buffer_;
};

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_MEMORY_H_
