// A red-black tree, as in nginx. This one is std::multimap.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/make_queue.h"

namespace timer_thread::queue {
namespace {

class TreeQueue final : public Queue {
 public:
  explicit TreeQueue(IsStale is_stale)
      : is_stale_(std::move(is_stale)), tree_(Tree::allocator_type(allocator_)) {}

  void Push(Entry entry, Nanos /*now*/) override {
    // Timeouts mostly arrive in order, and then the hint avoids the search.
    tree_.emplace_hint(tree_.end(), entry.deadline, entry.ticket);
  }

  size_t PopDue(Nanos now, absl::Span<Entry> out) override {
    size_t count = 0;
    while (count < out.size() && !tree_.empty() && tree_.begin()->first <= now) {
      out[count++] = PopFirst();
    }
    return count;
  }

  Nanos NextWake() override {
    for (int left = 512; left > 0 && !tree_.empty() && is_stale_(tree_.begin()->second); --left) {
      PopFirst();
    }
    return tree_.empty() ? kNever : tree_.begin()->first;
  }

  bool Sweep(size_t budget) override {
    if (sweep_next_ == tree_.end()) sweep_next_ = tree_.begin();
    for (; budget > 0 && sweep_next_ != tree_.end(); --budget) {
      // A live entry gets a new node, so that the few that are left do not pin an arena each.
      if (!is_stale_(sweep_next_->second)) tree_.emplace_hint(sweep_next_, *sweep_next_);
      sweep_next_ = tree_.erase(sweep_next_);
    }
    return sweep_next_ == tree_.end();
  }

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

  Entry PopFirst() {
    const auto first = tree_.begin();
    const Entry entry = {first->first, first->second};
    if (sweep_next_ == first) ++sweep_next_;
    tree_.erase(first);
    return entry;
  }

  const IsStale is_stale_;
  ChunkAllocator allocator_{kNodeBytes};
  Tree tree_;
  Tree::iterator sweep_next_ = tree_.end();  // end() between sweeps.
};

}  // namespace

std::unique_ptr<Queue> MakeTreeQueue(IsStale is_stale) {
  return std::make_unique<TreeQueue>(std::move(is_stale));
}

}  // namespace timer_thread::queue
