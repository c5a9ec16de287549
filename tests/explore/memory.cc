#include "tests/explore/memory.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "tests/explore/heap.h"

namespace timer_thread::explore {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a Word is copied as a value's low bytes");

bool Acquires(std::memory_order order) {
  return order != std::memory_order_relaxed && order != std::memory_order_release;
}

bool Releases(std::memory_order order) {
  return order == std::memory_order_release || order == std::memory_order_acq_rel ||
         order == std::memory_order_seq_cst;
}

void Merge(VectorClock& into, VectorClock from) {
  for (size_t i = 0; i < kMaxThreads; ++i) into[i] = std::max(into[i], from[i]);
}

bool Precedes(const VectorClock& accesses, const VectorClock& now) {
  return std::equal(accesses.begin(), accesses.end(), now.begin(), std::less_equal<>());
}

// A store's part of the fingerprint while it is buffered.
uint64_t InBuffer(const Version& version) { return Mix(version.writer, 0); }

template <class T>
uint64_t BytesAs(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

uint64_t BytesOf(Word word) {
  if (word.size == 8) return BytesAs<uint64_t>(word.address);
  if (word.size == 4) return BytesAs<uint32_t>(word.address);
  return word.size == 2 ? BytesAs<uint16_t>(word.address) : BytesAs<uint8_t>(word.address);
}

uint64_t Filled(Word word, uint8_t byte) {
  return uint64_t{0x0101010101010101} * byte >> (64 - 8 * word.size);
}

}  // namespace

void Memory::Reset(uint32_t (*choose_age)(uint32_t)) {
  choose_age_ = choose_age;
  fingerprint_ = writes_ = location_count_ = version_count_ = 0;
  ++execution_;
}

const Memory::Location* Memory::Find(const void* address) {
  const Location& location = SlotOf(address);
  return location.execution == execution_ && location.newest != nullptr ? &location : nullptr;
}

void Memory::Forget(const void* address) { SlotOf(address).newest = nullptr; }

Memory::Location& Memory::SlotOf(const void* address) {
  size_t slot = reinterpret_cast<uintptr_t>(address) / 4;  // Neighbours stay close, for the cache.
  for (;; slot += 61) {
    Location& location = locations_[slot % locations_.size()];
    if (location.word.address == address || location.execution != execution_) return location;
  }
}

Memory::Location& Memory::Locate(Word word, Site site) {
  Location& location = SlotOf(word.address);
  const uint64_t value = BytesOf(word);
  if (location.execution != execution_) {
    Check(++location_count_ < locations_.size() / 2, "an execution used too many atomic objects");
  } else if (location.newest != nullptr && location.newest->value == value) {
    return location;
  }
  // Its bytes were last written by other means: a constructor, or the heap.
  Check(value != Filled(word, kFreed), "use after free", site);
  Check(value != Filled(word, kUninitialised), "use before initialisation", site);
  location = {word, execution_, 0, &(NewVersion() = {value, value})};
  return location;
}

Version& Memory::NewVersion() {
  Check(version_count_ < versions_.size(), "an execution made too many writes");
  return versions_[version_count_++];
}

void View::Start(Memory& memory, size_t thread, View* parent) {
  memory_ = &memory;
  thread_ = thread;
  history_ = own_writes_ = old_loads_ = buffered_ = 0;
  clock_ = {};
  Absorb(thread);
  if (parent != nullptr) {
    parent->Flush();
    Absorb(parent->history_);
    clock_ = parent->clock_;
    ++parent->clock_[parent->thread_];
  }
  clock_[thread] = 1;
}

void View::Join(const View& ended) {
  Absorb(ended.history_);
  Merge(clock_, ended.clock_);
}

uint64_t View::Load(Word word, std::memory_order order) {
  for (size_t i = buffered_; i-- > 0;) {
    if (buffer_[i].target.address == word.address) return ReadFrom(*buffer_[i].version, order);
  }
  return ReadFrom(Choose(word, order, std::nullopt), order);
}

void View::Store(Word word, uint64_t value, std::memory_order order) {
  // A store may be what initialises the object.
  if (BytesOf(word) == Filled(word, kUninitialised)) std::memset(word.address, 0, word.size);
  memory_->Locate(word, site_);
  if (order == std::memory_order_seq_cst || buffered_ == buffer_.size()) {
    Flush();
    return Commit(word, NewVersion(value, order));
  }
  buffer_[buffered_] = {word, &NewVersion(value, order)};
  memory_->fingerprint_ += InBuffer(*buffer_[buffered_++].version);
  CountWrite();  // A thread that spins could see it from now on.
}

uint64_t View::LoadNewest(Word word, std::memory_order order) {
  Flush();
  return ReadFrom(*memory_->Locate(word, site_).newest, order);
}

uint64_t View::Peek(Word word) {
  Flush();
  return memory_->Locate(word, site_).newest->value;
}

void View::Update(Word word, uint64_t value, std::memory_order order) {
  Version& old = *memory_->Locate(word, site_).newest;
  ReadFrom(old, order);
  Version& version = NewVersion(value, order);
  Merge(version.released, old.released);  // It continues the release sequence.
  Commit(word, version);
}

uint64_t View::CompareExchange(Word word, uint64_t expected, uint64_t desired,
                               std::memory_order success, std::memory_order failure) {
  Flush();
  Version& seen = Choose(word, failure, expected);
  if (seen.value != expected) return ReadFrom(seen, failure);
  Update(word, desired, success);
  return expected;
}

void View::Flush() {
  for (size_t i = 0; i < buffered_; ++i) {
    memory_->fingerprint_ -= InBuffer(*buffer_[i].version);
    Commit(buffer_[i].target, *buffer_[i].version);
  }
  buffered_ = 0;
}

void View::Read(Plain& data, Site site) {
  Check(Precedes(data.writes, clock_), "data race with an earlier write", site);
  data.reads[thread_] = clock_[thread_];
}

void View::Write(Plain& data, Site site) {
  Read(data, site);
  Check(Precedes(data.reads, clock_), "data race with an earlier read", site);
  data.writes[thread_] = clock_[thread_];
}

void View::Observe(Ghost& ghost) {
  Absorb(ghost.writer);
  ghost.writer = history_;
}

bool View::HidesOlder(const Version& version, std::memory_order order) const {
  if (version.previous == nullptr) return true;
  if (order == std::memory_order_seq_cst && version.accessed_seq_cst) return true;
  for (size_t i = 0; i < kMaxThreads; ++i) {
    if (version.first_access[i] != 0 && version.first_access[i] <= clock_[i]) return true;
  }
  return false;
}

// The write that a load reads: the newest, or an older one whose value is not `old_other_than`.
Version& View::Choose(Word word, std::memory_order order, std::optional<uint64_t> old_other_than) {
  Version* const newest = memory_->Locate(word, site_).newest;
  const auto older = [&](Version* version) -> Version* {
    while (!HidesOlder(*version, order)) {
      version = version->previous;
      if (version->value != old_other_than) return version;
    }
    return nullptr;
  };
  uint32_t count = 0;
  for (Version* version = newest; version != nullptr; version = older(version)) ++count;
  if (count == 1) return *newest;

  Version* chosen = newest;
  for (uint32_t age = memory_->choose_age_(count); age > 0; --age) chosen = older(chosen);
  old_loads_ += chosen != newest ? 1 : 0;
  return *chosen;
}

void View::Access(Version& version, std::memory_order order) {
  if (version.first_access[thread_] == 0) version.first_access[thread_] = clock_[thread_];
  version.accessed_seq_cst |= order == std::memory_order_seq_cst;
}

uint64_t View::ReadFrom(Version& version, std::memory_order order) {
  Absorb(version.writer);
  Access(version, order);
  if (Acquires(order)) Merge(clock_, version.released);
  return version.value;
}

Version& View::NewVersion(uint64_t value, std::memory_order order) {
  Absorb(value);
  Version& version = memory_->NewVersion() = {value, history_};
  Access(version, order);
  if (Releases(order)) {
    version.released = clock_;
    ++clock_[thread_];
  }
  return version;
}

void View::Commit(Word word, Version& version) {
  Memory::Location& location = memory_->Locate(word, site_);
  Replace(location.writers, Mix(location.writers, version.writer));
  version.previous = location.newest;
  location.newest = &version;
  std::memcpy(word.address, &version.value, word.size);
  CountWrite();
}

void View::CountWrite() {
  ++memory_->writes_;
  ++own_writes_;
}

}  // namespace timer_thread::explore
