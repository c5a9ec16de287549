// Not public. The list of a TimerGroup's timers whose callables exist.
//
// While the group is open, a member that ends goes on the stack `ended_`, still listed, and the
// next timer takes it from there with no lock. If that stack is not empty, the member takes them
// all off the list instead. It may be on the timer thread, so it does that only if the mutex is
// free.
//
// Close seals that stack. From then on a member that ends only marks itself as over, so the list
// stands still, and each closer walks it with no lock while it cancels and waits. At the seal each
// member gets a reference, because a callback may destroy the group and its member ends after that.

#ifndef TIMER_THREAD_INTERNAL_GROUP_ROSTER_H_
#define TIMER_THREAD_INTERNAL_GROUP_ROSTER_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/group/grouped.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

class Roster;

struct Member {
  static constexpr uint64_t kArming = 1;  // Not the value of any id.
  static constexpr uint32_t kNotClosing = UINT32_MAX;

  explicit Member(Roster& owner) : roster(owner) {}

  // One that is among the ended or the spares has no user, so that word links them.
  Member* next_unused() const { return static_cast<Member*>(user.load(std::memory_order_relaxed)); }
  void set_next_unused(Member* member) { user.store(member, std::memory_order_relaxed); }

  Roster& roster;
  Member* previous = this;
  Member* next = this;

  Atomic<uint64_t> id{kArming};
  Atomic<void*> user{nullptr};         // The thread in the callback or in its destructor.
  Atomic<uint32_t> rank{kNotClosing};  // Of the Close that this thread has called from there.
  Atomic<uint8_t> holds{0};
  Atomic<bool> dying{false};  // The destructor has begun, so there is nothing to cancel.
  Atomic<bool> over{true};
  bool periodic = false;
};

class Roster {
 public:
  Roster() = default;
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;

  // If true, the mutex may be held for ever.
  bool forked() const { return fork_detector_.forked(); }

  // Tells threads apart, in a plugin with its own copy of the library as well.
  void* CallingThread() const { return &this_thread_(); }

  // Null once closed. It may throw std::bad_alloc.
  Member* Join(bool periodic);

  // Never waits.
  void Leave(Member& member);

  void Close(Scheduler& scheduler, bool for_destructor);

  // The group has the first reference.
  void Unref();

 private:
  // A call of Close in progress. Of two callbacks that close, the one of lower rank does the
  // waiting: if each waited for the other, neither would end.
  struct Closer {
    const void* thread = nullptr;
    uint32_t rank = 0;
    Closer* next = nullptr;
  };

  ~Roster();

  Member* Sealed() { return reinterpret_cast<Member*>(&ended_); }

  Member* List();
  bool Enter(Closer& closer, bool for_destructor);
  void Exit(Closer& closer);
  void Seal() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Retire(Member& member) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RetireAll(Member* ended) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void KeepSpares(uint32_t count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  template <class Visit>
  void ForEachMember(Visit visit);

  const ForkDetector fork_detector_;
  ThreadState& (*const this_thread_)() = ThisThread;
  Atomic<Member*> ended_{nullptr};
  Atomic<uint32_t> references_{1};  // The group, each closer, and each member left at the seal.

  Mutex mutex_;
  Atomic<uint32_t> listed_{0};                        // Up to the seal. Written under the mutex.
  uint32_t spare_count_ ABSL_GUARDED_BY(mutex_) = 0;  // At most listed_.
  union {                       // Guarded too. Each word counts towards the size of an empty group.
    Member* spares_ = nullptr;  // Up to the seal.
    Closer* closers_;           // From then on.
  };

  // The list is a ring through this member, which is on it even while it is over. So a group with
  // one timer at a time allocates nothing more.
  Member first_{*this};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_GROUP_ROSTER_H_
