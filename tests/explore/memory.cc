#include "tests/explore/memory.h"

#include <algorithm>
#include <functional>

namespace timer_thread::explore {
namespace {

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
uint64_t InBuffer(const Word& content) { return Mix(content.writer, 0); }

}  // namespace

void View::Start(Memory& memory, size_t thread, View* parent) {
  memory_ = &memory;
  thread_ = thread;
  history_ = own_writes_ = buffered_ = 0;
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

uint64_t View::Load(const Word& word, std::memory_order order) {
  CheckAlive(word);
  const Word* source = &word;
  for (size_t i = 0; i < buffered_; ++i) {
    if (buffer_[i].target == &word) source = &buffer_[i].content;
  }
  Absorb(source->writer);
  if (Acquires(order)) Merge(clock_, source->released);
  return source->value;
}

void View::Store(Word& word, uint64_t value, std::memory_order order) {
  CheckAlive(word);
  if (order == std::memory_order_seq_cst || buffered_ == buffer_.size()) {
    Flush();
    return Commit(word, NewContent(value, order));
  }
  buffer_[buffered_] = {&word, NewContent(value, order)};
  memory_->fingerprint += InBuffer(buffer_[buffered_++].content);
  CountWrite();  // A thread that spins could see it from now on.
}

uint64_t View::Peek(const Word& word) {
  Flush();
  CheckAlive(word);
  return word.value;
}

void View::Update(Word& word, uint64_t value, std::memory_order order) {
  Load(word, order);
  Word content = NewContent(value, order);
  Merge(content.released, word.released);  // It continues the release sequence.
  Commit(word, content);
}

void View::Flush() {
  for (size_t i = 0; i < buffered_; ++i) {
    memory_->fingerprint -= InBuffer(buffer_[i].content);
    Commit(*buffer_[i].target, buffer_[i].content);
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

void View::CheckAlive(const Word& word) const {
  Check(word.alive == Word::kAlive, "use after free", site_);
}

Word View::NewContent(uint64_t value, std::memory_order order) {
  Absorb(value);
  Word content = {value, history_};
  if (Releases(order)) {
    content.released = clock_;
    ++clock_[thread_];
  }
  return content;
}

void View::Commit(Word& word, const Word& content) {
  CheckAlive(word);
  Replace(word.writer, content.writer);
  word = content;
  CountWrite();
}

void View::CountWrite() {
  ++memory_->writes;
  ++own_writes_;
}

}  // namespace timer_thread::explore
