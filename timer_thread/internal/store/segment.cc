#include "timer_thread/internal/store/segment.h"

#include <new>
#include <utility>

namespace timer_thread::internal {

Segment::Segment(std::unique_ptr<Pages> memory, uint64_t first_generation)
    : pages(std::move(memory)) {
  pages->Use(&mark, this + 1);
  // The pointer to the segment publishes both.
  for (auto& generation : first_generations) {
    generation.store(first_generation, std::memory_order_relaxed);
  }
  for (auto& block_mark : block_marks) block_mark.store(kNever, std::memory_order_relaxed);
}

Segment* Segment::New(uint64_t first_generation) {
  std::unique_ptr<Pages> pages = Pages::Map(sizeof(Segment));
  if (pages == nullptr) return nullptr;
  void* const place = pages->data();
  return new (place) Segment(std::move(pages), first_generation);
}

void Segment::Delete(Segment* segment) {
  const std::unique_ptr<Pages> pages = std::move(segment->pages);
  segment->~Segment();
}

}  // namespace timer_thread::internal
