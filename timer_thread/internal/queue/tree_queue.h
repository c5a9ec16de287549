// Not public. A red-black tree, as in nginx. This one is std::multimap.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_TREE_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_TREE_QUEUE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class TreeQueue final : public Queue {
 public:
  explicit TreeQueue(IsStale is_stale)
      : is_stale_(std::move(is_stale)), tree_(Tree::allocator_type(allocator_)) {}

  void Push(Entry entry, Nanos now) override;
  size_t PopDue(Nanos now, absl::Span<Entry> out) override;
  Nanos NextWake() override;
  bool Sweep(size_t budget) override;
  void Shrink() override { allocator_.ReleaseEmptyArenas(kShrinkStepBytes); }
  size_t size() const override { return tree_.size(); }
  size_t memory_bytes() const override { return sizeof(*this) + allocator_.memory_bytes(); }

 private:
  static constexpr size_t kNodeBytes = 48;  // An entry, three links and the colour.

  // A tree allocates only nodes, one at a time.
  template <class T>
  struct NodeAllocator {
    using value_type = T;

    explicit NodeAllocator(ChunkAllocator& from) : allocator(&from) {}
    template <class U>
    NodeAllocator(NodeAllocator<U> other)  // NOLINT: rebinding is implicit.
        : allocator(other.allocator) {}

    T* allocate(size_t /*count*/) {
      static_assert(sizeof(T) <= kNodeBytes);
      static_assert(alignof(T) <= sizeof(uint64_t));
      return static_cast<T*>(allocator->Allocate());
    }
    void deallocate(T* node, size_t /*count*/) { allocator->Free(node); }

    bool operator==(NodeAllocator other) const { return allocator == other.allocator; }
    bool operator!=(NodeAllocator other) const { return allocator != other.allocator; }

    ChunkAllocator* allocator;
  };

  using Tree =
      std::multimap<Nanos, uint64_t, std::less<>, NodeAllocator<std::pair<const Nanos, uint64_t>>>;

  Entry PopFirst();

  const IsStale is_stale_;
  ChunkAllocator allocator_{kNodeBytes};
  Tree tree_;
  Tree::iterator sweep_next_ = tree_.end();  // end() between sweeps.
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_TREE_QUEUE_H_
