#include "timer_thread/internal/queue/chunk_allocator.h"

#include <algorithm>
#include <iterator>
#include <new>

#include "timer_thread/internal/base/allocation.h"

namespace timer_thread::queue {
namespace {

// Each new arena doubles the memory, within these limits. A larger one would take fewer system
// calls, but one chunk in use pins all of it.
constexpr size_t kLeastArenaBytes = size_t{4} << 10;
constexpr size_t kMostArenaBytes = size_t{64} << 10;

std::unique_ptr<internal::Pages> MapOrThrow(size_t bytes) {
  std::unique_ptr<internal::Pages> pages = internal::Pages::Map(bytes);
  if (pages == nullptr) internal::ThrowBadAlloc();
  return pages;
}

}  // namespace

ChunkAllocator::Arena::Arena(size_t size)
    : pages(MapOrThrow(size)), memory(pages->data()), bytes(pages->size()) {}

void* ChunkAllocator::Allocate() {
  if (open_.empty()) OpenArena();
  Arena& arena = open_.front();
  Header* header = arena.first_free;
  if (header != nullptr) {
    arena.first_free = header->next_free;
  } else {
    header = new (arena.memory + arena.cut_bytes) Header;
    arena.cut_bytes += stride_;
  }
  header->arena = &arena;
  ++arena.chunks_in_use;
  if (IsFull(arena)) full_.splice(full_.end(), open_, arena.place);
  return header + 1;
}

void ChunkAllocator::OpenArena() {
  if (spare_.empty()) {
    Arena& arena = open_.emplace_back(std::clamp(bytes_, kLeastArenaBytes, kMostArenaBytes));
    arena.place = std::prev(open_.end());
    bytes_ += arena.bytes;
    return;
  }
  open_.splice(open_.end(), spare_, spare_.begin());
  spare_bytes_ -= open_.back().bytes;
  if (spare_bytes_ <= kKeptBytes) release_at_ = kNever;
}

void ChunkAllocator::Free(void* chunk) {
  Header* const header = static_cast<Header*>(chunk) - 1;
  Arena& arena = *header->arena;
  if (IsFull(arena)) open_.splice(open_.end(), full_, arena.place);
  header->next_free = arena.first_free;
  arena.first_free = header;
  if (--arena.chunks_in_use > 0) return;

  arena.first_free = nullptr;
  arena.cut_bytes = 0;
  spare_.splice(spare_.begin(), open_, arena.place);
  spare_bytes_ += arena.bytes;
  if (spare_bytes_ > kKeptBytes) release_at_ = std::min(release_at_, internal::Add(now_, kKeptFor));
}

void ChunkAllocator::ReleaseStep() {
  size_t released = 0;
  for (; released < kStepBytes && !spare_.empty(); spare_.pop_back()) {
    released += spare_.back().bytes;
  }
  bytes_ -= released;
  spare_bytes_ -= released;
  release_at_ = spare_.empty() ? kNever : now_;
}

}  // namespace timer_thread::queue
