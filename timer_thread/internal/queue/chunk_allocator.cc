#include "timer_thread/internal/queue/chunk_allocator.h"

#include <algorithm>
#include <iterator>
#include <new>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/system_pages.h"

namespace timer_thread::queue {
namespace {

// Each new arena doubles the memory, within these limits. A larger one would take fewer system
// calls, but one chunk in use keeps all of it resident.
constexpr size_t kMinArenaBytes = size_t{4} << 10;
constexpr size_t kMaxArenaBytes = size_t{64} << 10;

}  // namespace

ChunkAllocator::Arena::Arena(size_t size)
    : memory(static_cast<std::byte*>(internal::MapPages(size))), bytes(size) {
  if (memory == nullptr) internal::ThrowBadAlloc();
}

ChunkAllocator::Arena::~Arena() { internal::UnmapPages(memory, bytes); }

void* ChunkAllocator::Allocate() {
  if (partial_.empty()) AddPartialArena();
  Arena& arena = partial_.front();
  Header* header = arena.first_free;
  if (header != nullptr) {
    arena.first_free = header->next_free;
  } else {
    header = new (arena.memory + arena.touched_bytes) Header;
    arena.touched_bytes += stride_;
  }
  header->arena = &arena;
  ++arena.chunks_in_use;
  if (IsFull(arena)) full_.splice(full_.end(), partial_, arena.position);
  return header + 1;
}

void ChunkAllocator::AddPartialArena() {
  if (!empty_.empty()) return partial_.splice(partial_.end(), empty_, empty_.begin());
  const size_t size = std::clamp(bytes_, kMinArenaBytes, kMaxArenaBytes);
  Arena& arena = partial_.emplace_back(std::max(size, internal::PageSize()));
  arena.position = std::prev(partial_.end());
  bytes_ += arena.bytes;
}

void ChunkAllocator::Free(void* chunk) {
  Header* const header = static_cast<Header*>(chunk) - 1;
  Arena& arena = *header->arena;
  if (IsFull(arena)) partial_.splice(partial_.end(), full_, arena.position);
  header->next_free = arena.first_free;
  arena.first_free = header;
  if (--arena.chunks_in_use > 0) return;

  arena.first_free = nullptr;
  arena.touched_bytes = 0;
  empty_.splice(empty_.begin(), partial_, arena.position);
}

void ChunkAllocator::ReleaseEmptyArenas(size_t bytes) {
  for (const size_t before = bytes_; before - bytes_ < bytes && !empty_.empty();) {
    bytes_ -= empty_.back().bytes;
    empty_.pop_back();
  }
}

}  // namespace timer_thread::queue
