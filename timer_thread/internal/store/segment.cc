#include "timer_thread/internal/store/segment.h"

#include <new>
#include <utility>

namespace timer_thread::internal {

Segment::Segment(std::unique_ptr<Pages> memory, uint64_t first_generation)
    : pages(std::move(memory)) {
  pages->Use(&mark, this + 1);
  for (SlabHeader& slab : slabs) {
    slab.next_generation = first_generation;
    // The store of the pointer to this segment publishes them.
    for (auto& block_mark : slab.marks) block_mark.store(kNever, std::memory_order_relaxed);
  }
}

Segment* Segment::New(uint64_t first_generation) {
  std::unique_ptr<Pages> pages = Pages::Map(sizeof(Segment));
  if (pages == nullptr) return nullptr;
  void* const address = pages->data();
  return new (address) Segment(std::move(pages), first_generation);
}

void Segment::Delete(Segment* segment) {
  const std::unique_ptr<Pages> pages = std::move(segment->pages);
  segment->~Segment();
}

}  // namespace timer_thread::internal
