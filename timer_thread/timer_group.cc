// The state of a TimerGroup is a vector of timer ids under a spin lock, and a reference count.
// The TimerGroup, each of its callables and each call of CancelAll or Close hold a reference.
//
// A timer that ends only releases its reference. Its id stays in the vector until most ids there
// are stale, which the count shows. Then one scan asks the scheduler about each id, and erases
// those whose timers are over.
//
// The lock and the count share one word, so that a timer that ends never waits for the lock. If the
// lock is taken, the holder sees the new count when it unlocks, and does the scan. Likewise, if
// the count reaches zero meanwhile, it is the holder that deletes the state.
//
// Invariants, while the lock is free:
//   1. `ids_` has every accepted timer whose callable exists.
//   2. Once `closed_` is set, `ids_` does not grow.
//   3. The first `closer_count_` ids are those of closers: timers that have called Close or the
//      group's destructor, from their callback or from their callable's destructor.

#include "timer_thread/timer_group.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/numeric/bits.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/admission.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/engine/ending.h"
#include "timer_thread/internal/group/mapping_allocator.h"

namespace timer_thread {
namespace internal {
namespace {

// True once the timer has ended and its callable is destroyed.
bool IsOver(const Core& core, TimerId id) {
  const std::optional<Task> task = core.Find(id);
  return !task || task->Occupant() != id;
}

}  // namespace

class GroupState {
 public:
  // The caller has the first reference.
  explicit GroupState(Core& core) : core_(core) {}

  // Locks, and puts a new reference into `reference`. Then, unless the group refuses, it calls
  // `schedule` and records the id that it returns. `schedule` must not destroy a callable, whose
  // destructor could call the group.
  TimerId Add(GroupRef& reference, absl::FunctionRef<TimerId()> schedule) {
    if (core_.forked()) return Refuse(core_, Refusal::kForked);  // The lock may be held for ever.
    const Lock lock(*this, /*new_references=*/1);
    reference.reset(this);
    if (closed_) return Refuse(core_, Refusal::kStopped);
    if (!TryAllocating([this] { ids_.emplace_back(); })) return Refuse(core_, Refusal::kNoMemory);
    const TimerId id = ids_.back() = schedule();
    if (!id) ids_.pop_back();
    return id;
  }

  // This and Close are as in TimerGroup. Both return at once from a destructor that an outer call
  // is running. Otherwise they could recurse once for each callable.
  void CancelAll() {
    if (core_.forked() || frames_.Inside()) return;
    const GroupRef keep_alive = Ref(*this);  // A callable's destructor may destroy the TimerGroup.
    const Frame frame(frames_, Frame::Kind::kDestructor);
    CancelEach();
  }

  // If two closers each waited for the other, neither would return. So `ids_` is also the order of
  // waiting: a closer waits until every timer behind its own is over. Other callers wait for all.
  void Close(bool destroying) {
    if (core_.forked() || (!destroying && frames_.Innermost(Frame::Kind::kStop) != nullptr)) {
      return;
    }
    const GroupRef keep_alive = Ref(*this);
    const Frame frame(frames_, Frame::Kind::kStop);
    CancelEach();
    for (bool first = true;; first = false) {
      TimerId last;
      bool was_destroying = false;
      {
        const Lock lock(*this);
        EraseStaleIds();
        if (first) RecordCloser(destroying);
        if (ids_.empty() || core_.frames.InsideTimer(ids_.back())) return;
        last = ids_.back();
        was_destroying = destroying_.load();
      }
      // If `last` destroys the group, it moves to the front and waits for this thread instead.
      for (uint32_t attempt = 0; !IsOver(core_, last) && destroying_.load() == was_destroying;) {
        Backoff(attempt++);
      }
    }
  }

 private:
  friend GroupUnref;
  friend GroupRef Ref(GroupState& group);

  static constexpr uint32_t kLocked = 1;
  static constexpr uint32_t kReference = 2;

  class Lock {
   public:
    // The atomic operation that locks also adds `new_references` to the count.
    explicit Lock(GroupState& group, uint32_t new_references = 0) : group_(group) {
      const uint32_t change = kLocked + new_references * kReference;
      for (uint32_t attempt = 0;; Backoff(attempt++)) {
        uint32_t word = group_.word_.load();
        if ((word & kLocked) != 0) continue;
        if (group_.word_.compare_exchange_weak(word, word + change)) return;
      }
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { group_.Unlock(); }

   private:
    GroupState& group_;
  };

  // Whenever the count falls to a power of two, or to zero, this takes the lock if it is free, so
  // that Unlock compacts the vector or deletes the state.
  void Unref() {
    uint32_t word = word_.load();
    uint32_t next = 0;
    do {
      assert(word >= kReference);
      next = word - kReference;
      if (next == 0 || absl::has_single_bit(next)) next |= kLocked;
    } while (!word_.compare_exchange_weak(word, next));
    if ((next & kLocked) > (word & kLocked)) Unlock();
  }

  // Do not touch `this` after the exchange has succeeded: another thread may delete it at once.
  void Unlock() {
    uint32_t word = word_.load();
    do {
      assert((word & kLocked) != 0);
      if (word == kLocked) return delete this;
      Compact(word / kReference);
    } while (!word_.compare_exchange_weak(word, word - kLocked));
  }

  // Cancel runs the callable's destructor, so the lock is released for each call. Meanwhile another
  // thread may erase ids, but going from the back misses none. RecordCloser does move ids towards
  // the back, but only after its own thread has cancelled them all.
  void CancelEach() {
    for (size_t left = SIZE_MAX;;) {
      TimerId id;
      {
        const Lock lock(*this);
        closed_ = true;
        left = std::min(left, ids_.size());
        if (left == 0) return;
        id = ids_[--left];
      }
      Cancel(core_, id);
    }
  }

  // The methods below need the lock.

  // A scan starts when three quarters of the ids are stale, so scans cost 4/3 of a look-up for each
  // timer. The vector shrinks only when it is larger than doubling could have made it.
  void Compact(size_t references) {
    assert(closer_count_ <= ids_.size());
    if (references == 1) {
      // Either no callable exists, or the TimerGroup is gone and nobody will read the ids again.
      ids_.clear();
      closer_count_ = 0;
    }
    if (ids_.size() > 4 * references) EraseStaleIds();
    if (ids_.capacity() > 10 * references) TryAllocating([this] { ids_.shrink_to_fit(); });
  }

  // Keeps the order, so an id only ever moves towards the front.
  void EraseStaleIds() {
    const auto is_over = [&core = core_](TimerId id) { return IsOver(core, id); };
    TimerId* const closers_end = ids_.begin() + closer_count_;
    ids_.erase(std::remove_if(closers_end, ids_.end(), is_over), ids_.end());
    TimerId* const live_closers_end = std::remove_if(ids_.begin(), closers_end, is_over);
    closer_count_ = static_cast<uint16_t>(live_closers_end - ids_.begin());
    ids_.erase(live_closers_end, closers_end);
  }

  // Moves the timers that this thread is inside to the end of the closers. For the group's
  // destructor they go to the very front: it waits for the other closers too, which use what it
  // will free.
  void RecordCloser(bool destroying) {
    assert(closed_);
    if (destroying) destroying_.store(true);
    for (size_t i = destroying ? 0 : closer_count_; i < ids_.size(); ++i) {
      if (!core_.frames.InsideTimer(ids_[i])) continue;
      const auto own = ids_.begin() + i;
      std::rotate(ids_.begin() + (destroying ? 0 : closer_count_), own, own + 1);
      assert(closer_count_ < UINT16_MAX);
      if (i >= closer_count_) ++closer_count_;
    }
  }

  Atomic<uint32_t> word_{kReference};  // kReference for each reference, plus kLocked.

  // Guarded by the lock.
  uint16_t closer_count_ = 0;
  bool closed_ = false;
  Atomic<bool> destroying_{false};  // Close also polls this without the lock.
  absl::InlinedVector<TimerId, 4, MappingAllocator<TimerId>> ids_;

  Core& core_;
  Frames frames_;  // Shows whether this thread is already inside CancelAll or Close.

  // Keeps the fields above off the cache lines of the next group in the heap. alignas would do so
  // too, but an aligned allocation is several times as slow.
  [[maybe_unused]] std::array<std::byte, 40> padding_;
};

GroupRef Ref(GroupState& group) {
  group.word_.fetch_add(GroupState::kReference);
  return GroupRef(&group);
}

void GroupUnref::operator()(GroupState* group) const { group->Unref(); }

}  // namespace internal

TimerGroup::TimerGroup(Scheduler& scheduler)
    : scheduler_(scheduler),
      state_(new (std::nothrow)
                 internal::GroupState(internal::SchedulerAccess::CoreOf(scheduler))) {}

TimerGroup::~TimerGroup() {
  if (state_ != nullptr) state_->Close(/*destroying=*/true);
}

void TimerGroup::CancelAll() {
  if (state_ != nullptr) state_->CancelAll();
}

void TimerGroup::Close() {
  if (state_ != nullptr) state_->Close(/*destroying=*/false);
}

TimerId TimerGroup::Add(internal::GroupRef& reference, absl::FunctionRef<TimerId()> schedule) {
  return state_->Add(reference, schedule);
}

}  // namespace timer_thread
