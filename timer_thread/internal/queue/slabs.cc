#include "timer_thread/internal/queue/slabs.h"

#include <algorithm>
#include <iterator>
#include <new>

#include "timer_thread/internal/base/allocation.h"

namespace timer_thread::queue {
namespace {

// Each new slab doubles the memory, within these limits. A larger one would take fewer system
// calls, but one block in use pins all of it.
constexpr size_t kLeastSlabBytes = size_t{4} << 10;
constexpr size_t kMostSlabBytes = size_t{64} << 10;

std::unique_ptr<internal::Pages> MapOrThrow(size_t bytes) {
  std::unique_ptr<internal::Pages> pages = internal::Pages::Map(bytes);
  if (pages == nullptr) internal::ThrowBadAlloc();
  return pages;
}

}  // namespace

Slabs::Slab::Slab(size_t size)
    : pages(MapOrThrow(size)), memory(pages->data()), bytes(pages->size()) {}

void* Slabs::Allocate() {
  if (open_.empty()) OpenSlab();
  Slab& slab = open_.front();
  Header* header = slab.first_free;
  if (header != nullptr) {
    slab.first_free = header->next_free;
  } else {
    header = new (slab.memory + slab.cut_bytes) Header;
    slab.cut_bytes += stride_;
  }
  header->slab = &slab;
  ++slab.blocks_in_use;
  if (IsFull(slab)) full_.splice(full_.end(), open_, slab.place);
  return header + 1;
}

void Slabs::OpenSlab() {
  if (spare_.empty()) {
    Slab& slab = open_.emplace_back(std::clamp(bytes_, kLeastSlabBytes, kMostSlabBytes));
    slab.place = std::prev(open_.end());
    bytes_ += slab.bytes;
    return;
  }
  open_.splice(open_.end(), spare_, spare_.begin());
  spare_bytes_ -= open_.back().bytes;
  if (spare_bytes_ <= kKeptBytes) release_at_ = kNever;
}

void Slabs::Free(void* block) {
  Header* const header = static_cast<Header*>(block) - 1;
  Slab& slab = *header->slab;
  if (IsFull(slab)) open_.splice(open_.end(), full_, slab.place);
  header->next_free = slab.first_free;
  slab.first_free = header;
  if (--slab.blocks_in_use > 0) return;

  slab.first_free = nullptr;
  slab.cut_bytes = 0;
  spare_.splice(spare_.begin(), open_, slab.place);
  spare_bytes_ += slab.bytes;
  if (spare_bytes_ > kKeptBytes) release_at_ = std::min(release_at_, internal::Add(now_, kKeptFor));
}

void Slabs::ReleaseStep() {
  size_t released = 0;
  for (; released < kStepBytes && !spare_.empty(); spare_.pop_back()) {
    released += spare_.back().bytes;
  }
  bytes_ -= released;
  spare_bytes_ -= released;
  release_at_ = spare_.empty() ? kNever : now_;
}

}  // namespace timer_thread::queue
