#include "timer_thread/internal/group/roster.h"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <utility>

namespace timer_thread::internal {
namespace {

void Unlink(Member& member) {
  member.previous->next = member.next;
  member.next->previous = member.previous;
}

template <class Condition>
void PollUntil(Condition condition) {
  for (uint32_t attempt = 0; !condition(); ++attempt) Backoff(attempt);
}

}  // namespace

// The weak orders below keep a timer within twice the cost of a plain one. A thread compares `user`
// only with itself, and `dying` and `id` publish nothing but the timer.

void EndArming(Member& member, TimerId id) {
  member.id.store(id.value(), std::memory_order_release);
  if (member.holds.fetch_sub(1) == 1) member.roster.Leave(member);
}

void BeginRun(Member& member) {
  member.user.store(member.roster.CallingThread(), std::memory_order_relaxed);
}

void EndRun(Member& member) { member.user.store(nullptr, std::memory_order_relaxed); }

void BeginDestruction(Member& member) {
  BeginRun(member);
  member.dying.store(true, std::memory_order_relaxed);
}

void EndDestruction(Member& member) {
  EndRun(member);
  if (member.holds.load() == 1 || member.holds.fetch_sub(1) == 1) member.roster.Leave(member);
}

Roster::~Roster() {
  for (Member* member = first_.next; member != &first_;) delete std::exchange(member, member->next);
}

void Roster::Unref() {
  if (references_.fetch_sub(1) == 1) delete this;
}

Member* Roster::Join(bool periodic) {
  Member* member = ended_.load();
  if (member != nullptr && member != Sealed() && ended_.compare_exchange_strong(member, nullptr)) {
    for (Member* rest = member->next_unused(); rest != nullptr;) {
      Leave(*std::exchange(rest, rest->next_unused()));
    }
  } else {
    member = List();
    if (member == nullptr) return nullptr;
  }
  // The scheduler publishes these to the callable's users.
  member->periodic = periodic;
  member->holds.store(2, std::memory_order_relaxed);
  return member;
}

Member* Roster::List() {
  const MutexLock lock(mutex_);
  if (ended_.load() == Sealed()) return nullptr;
  Member* member = &first_;
  if (!first_.over.load()) {
    if (spares_ == nullptr) {
      member = new Member(*this);
    } else {
      member = std::exchange(spares_, spares_->next_unused());
      --spare_count_;
    }
    member->next = &first_;
    member->previous = std::exchange(first_.previous, member);
    member->previous->next = member;
  }
  listed_.store(listed_.load() + 1, std::memory_order_relaxed);
  member->over.store(false, std::memory_order_relaxed);
  return member;
}

// Each way out gives up the member with its last access to the roster, which may then be deleted.
void Roster::Leave(Member& member) {
  // Before it can be taken again, for a closer must then not go by its last timer.
  member.id.store(Member::kArming, std::memory_order_relaxed);
  member.dying.store(false, std::memory_order_relaxed);

  const bool waits_for_next_timer =
      ended_.load() == nullptr && (listed_.load() > 1 || &member == &first_);
  if (!waits_for_next_timer && mutex_.TryLock()) {
    const Member* ended = ended_.load();
    if (ended != Sealed()) {
      Retire(member);
      if (ended != nullptr) RetireAll(ended_.exchange(nullptr));
      return mutex_.Unlock();
    }
    mutex_.Unlock();
  }
  for (Member* ended = ended_.load(); ended != Sealed();) {
    member.set_next_unused(ended);
    if (ended_.compare_exchange_weak(ended, &member)) return;
  }
  member.over.store(true);
  Unref();
}

void Roster::Retire(Member& member) {
  assert(listed_.load() > 0);
  const uint32_t listed = listed_.load() - 1;
  listed_.store(listed, std::memory_order_relaxed);
  member.over.store(true, std::memory_order_relaxed);
  if (&member != &first_) {
    Unlink(member);
    member.set_next_unused(std::exchange(spares_, &member));
    ++spare_count_;
  }
  KeepSpares(listed > 1 ? listed : 0);  // The last member may end without coming here.
}

void Roster::RetireAll(Member* ended) {
  while (ended != nullptr) Retire(*std::exchange(ended, ended->next_unused()));
}

void Roster::KeepSpares(uint32_t count) {
  for (; spare_count_ > count; --spare_count_) {
    delete std::exchange(spares_, spares_->next_unused());
  }
}

template <class Visit>
void Roster::ForEachMember(Visit visit) {
  for (Member* member = first_.next; member != &first_;) {
    visit(*std::exchange(member, member->next));
  }
  visit(first_);
}

void Roster::Close(Scheduler& scheduler, bool for_destructor) {
  Closer self;
  if (!Enter(self, for_destructor)) return;

  bool called_back = false;
  TimerId current;  // on_slow_callback runs outside the callable, but before its destruction.
  const auto is_own = [&](const Member& member) {
    return member.user.load() == self.thread || (current && member.id.load() == current.value());
  };
  ForEachMember([&](Member& member) {
    // A callback that closes need not wait for the call that armed it, unless it would run again.
    const bool in_last_run = member.user.load() == self.thread && !member.periodic;
    const auto has_ended = [&] { return in_last_run || member.over.load() || member.dying.load(); };
    PollUntil([&] { return member.id.load() != Member::kArming || has_ended(); });
    if (!has_ended()) {
      const TimerId id = TimerId::FromValue(member.id.load());
      if (scheduler.Cancel(id) == CancelResult::kRunning) current = scheduler.CurrentTimer();
    }
    if (is_own(member)) {
      called_back = true;
      member.rank.store(self.rank);
    }
  });

  ForEachMember([&](Member& member) {
    if (is_own(member)) return;
    PollUntil(
        [&] { return member.over.load() || (called_back && member.rank.load() < self.rank); });
  });
  Exit(self);
}

// False under a Close further up this stack, which would otherwise recurse once for each callable.
bool Roster::Enter(Closer& closer, bool for_destructor) {
  closer.thread = CallingThread();
  const MutexLock lock(mutex_);
  if (ended_.load() != Sealed()) Seal();
  if (!for_destructor) {  // That has rank 0: the others may be using what is about to be freed.
    closer.rank = 1;
    for (const Closer* other = closers_; other != nullptr; other = other->next) {
      if (other->thread == closer.thread) return false;
      closer.rank = std::max(closer.rank, other->rank + 1);
    }
  }
  closer.next = std::exchange(closers_, &closer);
  references_.fetch_add(1);
  return true;
}

// The references come first, for a member may drop its own as soon as it sees the seal.
void Roster::Seal() {
  const uint32_t listed = listed_.load();
  references_.fetch_add(listed);
  RetireAll(ended_.exchange(Sealed()));
  references_.fetch_sub(listed - listed_.load());
  KeepSpares(0);
  closers_ = nullptr;
}

void Roster::Exit(Closer& closer) {
  mutex_.Lock();
  Closer** link = &closers_;
  while (*link != &closer) link = &(*link)->next;
  *link = closer.next;
  if (closers_ == nullptr) {  // Nobody is walking the list.
    ForEachMember([this](Member& member) {
      if (&member == &first_ || !member.over.load()) return;
      Unlink(member);
      delete &member;
    });
  }
  mutex_.Unlock();
  Unref();
}

}  // namespace timer_thread::internal
