// The futex of platform.h, on semaphores: for systems other than Linux.
//
// A sleeper claims a slot in a global table, stores the word's address in it, and waits on the
// slot's own semaphore. A waker posts to each slot that has the address. It holds no lock and
// changes no slot, so a waker that is suspended delays neither a sleeper's timeout nor another
// waker. A condition variable cannot do that: its sleeper must retake a mutex that wakers hold.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <thread>

#include "timer_thread/internal/base/platform.h"

#ifdef __APPLE__
#include <mach/mach.h>
#else
#include <semaphore.h>
#endif

namespace timer_thread::internal {
namespace {

// The system's semaphore, where it has one whose timeout ignores the wall clock. Each version has
// the same contract. The other calls need an Open that succeeded in this process. WaitUntil takes a
// time of MonotonicNow(), and may return for no reason. It is never closed.

#if defined(__APPLE__)

// Not a dispatch semaphore: there, a sleeper that has timed out still waits for a post in progress.
class Semaphore {
 public:
  bool Open() {
    return semaphore_create(mach_task_self(), &port_, SYNC_POLICY_FIFO, 0) == KERN_SUCCESS;
  }
  void Post() { semaphore_signal(port_); }
  bool TryWait() { return semaphore_timedwait(port_, {0, 0}) == KERN_SUCCESS; }
  void WaitUntil(Nanos deadline) {
    const Nanos left = std::max<Nanos>(deadline - MonotonicNow(), 0);
    semaphore_timedwait(
        port_, {static_cast<unsigned>(left / kSecond), static_cast<clock_res_t>(left % kSecond)});
  }

 private:
  semaphore_t port_ = {};
};

#elif defined(__FreeBSD__) || __GLIBC__ * 100 + __GLIBC_MINOR__ >= 230

class Semaphore {
 public:
  bool Open() { return sem_init(&semaphore_, /*pshared=*/0, 0) == 0; }
  void Post() { sem_post(&semaphore_); }
  bool TryWait() { return sem_trywait(&semaphore_) == 0; }
  void WaitUntil(Nanos deadline) {
    timespec until = {};
    until.tv_sec = static_cast<time_t>(deadline / kSecond);
    until.tv_nsec = static_cast<int32_t>(deadline % kSecond);
#ifdef __FreeBSD__
    sem_clockwait_np(&semaphore_, CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
#else
    sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &until);
#endif
  }

 private:
  sem_t semaphore_ = {};
};

#else

// Other systems have only sem_timedwait, whose timeout a step of the wall clock would stretch.
class Semaphore {
 public:
  bool Open() { return false; }
  void Post() {}
  bool TryWait() { return false; }
  void WaitUntil(Nanos /*deadline*/) {}
};

#endif

struct WaitSlot {
  std::atomic<const void*> word{nullptr};  // Null while the slot is free.
  std::atomic<pid_t> opened_by{0};         // A forked child opens the semaphore anew.
  Semaphore semaphore = {};
};

// Never destroyed, so a waker may use a slot after its sleeper has left. Its post then wakes a
// later sleeper for no reason, which FutexWait allows.
std::array<WaitSlot, 1024> wait_slots;

// No slot from this index on has ever been claimed. A sleeper updates it between claiming a slot
// and reading the word, and a waker between changing the word and reading the slots. The later of
// the two updates sees all that came before the other, so no wake-up is lost.
std::atomic<size_t> wait_slots_used{0};

WaitSlot* ClaimSlot(const void* word) {
  for (size_t i = 0; i < wait_slots.size(); ++i) {
    const void* free = nullptr;
    if (wait_slots[i].word.load() == nullptr &&
        wait_slots[i].word.compare_exchange_strong(free, word)) {
      return &wait_slots[i];
    }
  }
  return nullptr;
}

// Returns false if the semaphore cannot be opened.
bool Prepare(WaitSlot& slot) {
  if (const pid_t self = getpid(); slot.opened_by.load() != self) {
    if (!slot.semaphore.Open()) return false;
    slot.opened_by.store(self);
  }
  while (slot.semaphore.TryWait()) continue;  // Posts that were meant for earlier sleepers.

  const size_t needed = static_cast<size_t>(&slot - wait_slots.data()) + 1;
  size_t used = wait_slots_used.load();
  while (!wait_slots_used.compare_exchange_weak(used, std::max(used, needed))) continue;
  return true;
}

}  // namespace

void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  WaitSlot* const slot = ClaimSlot(&word);
  const bool can_be_woken = slot != nullptr && Prepare(*slot);
  const Nanos now = MonotonicNow();
  if (word.load() == expected && deadline > now) {
    if (can_be_woken) {
      constexpr Nanos kYear = kSecond * 3600 * 24 * 365;  // Fits seconds of 32 bits.
      slot->semaphore.WaitUntil(std::min(deadline, now + kYear));
    } else {  // No waker can reach this thread, so its caller must look again soon.
      std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(deadline - now, kMillisecond)));
    }
  }
  if (slot != nullptr) slot->word.store(nullptr);
}

// To pick one sleeper, a waker would have to mark its slot, and might be suspended before the post.
void FutexWakeOne(const Atomic<uint32_t>* word) { FutexWakeAll(word); }

void FutexWakeAll(const Atomic<uint32_t>* word) {
  const size_t used = wait_slots_used.fetch_add(0);
  for (size_t i = 0; i < used; ++i) {
    WaitSlot& slot = wait_slots[i];
    if (slot.word.load() == word && slot.opened_by.load() == getpid()) slot.semaphore.Post();
  }
}

}  // namespace timer_thread::internal
