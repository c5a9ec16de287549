// The futex of platform.h, on semaphores: for systems other than Linux.
//
// A sleeper takes a seat, writes the word's address on it, and waits on the seat's own semaphore. A
// waker posts to each seat that bears the address. It holds nothing and changes no seat, so a waker
// that stops for ever keeps neither a sleeper from its timeout nor another waker from its post. A
// condition variable cannot do that: its sleeper needs a mutex back that its wakers hold.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/base/semaphore.h"

namespace timer_thread::internal {
namespace {

struct Seat {
  std::atomic<const void*> word{nullptr};  // Null while the seat is free.
  std::atomic<pid_t> opened_by{0};         // A forked child opens the semaphore anew.
  Semaphore semaphore = {};
};

// Never destroyed, so a waker can be as late as it likes. Its post then wakes a later sleeper for
// no reason, which FutexWait allows.
std::array<Seat, 1024> seats;

// No seat from this one on has been taken. A sleeper updates it between taking a seat and reading
// the word, and a waker between changing the word and reading the seats. The later of the two
// updates sees all that came before the other, so no wake-up is lost.
std::atomic<size_t> seats_used{0};

Seat* TakeSeat(const void* word) {
  for (size_t i = 0; i < seats.size(); ++i) {
    const void* free = nullptr;
    if (seats[i].word.load() == nullptr && seats[i].word.compare_exchange_strong(free, word)) {
      return &seats[i];
    }
  }
  return nullptr;
}

// Returns false if the system has no semaphore to give.
bool Prepare(Seat& seat) {
  if (const pid_t self = getpid(); seat.opened_by.load() != self) {
    if (!seat.semaphore.Open()) return false;
    seat.opened_by.store(self);
  }
  while (seat.semaphore.TryWait()) continue;  // Posts that were meant for earlier sleepers.

  const size_t needed = static_cast<size_t>(&seat - seats.data()) + 1;
  size_t used = seats_used.load();
  while (!seats_used.compare_exchange_weak(used, std::max(used, needed))) continue;
  return true;
}

}  // namespace

void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  Seat* const seat = TakeSeat(&word);
  const bool seated = seat != nullptr && Prepare(*seat);
  const Nanos now = MonotonicNow();
  if (word.load() == expected && deadline > now) {
    if (seated) {
      constexpr Nanos kYear = kSecond * 3600 * 24 * 365;  // Fits seconds of 32 bits.
      seat->semaphore.WaitUntil(std::min(deadline, now + kYear));
    } else {  // No waker can reach this thread, so its caller must look again soon.
      std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(deadline - now, kMillisecond)));
    }
  }
  if (seat != nullptr) seat->word.store(nullptr);
}

// To pick one sleeper, a waker would have to mark its seat, and might stop before the post.
void FutexWakeOne(const Atomic<uint32_t>* word) { FutexWakeAll(word); }

void FutexWakeAll(const Atomic<uint32_t>* word) {
  const size_t used = seats_used.fetch_add(0);
  for (size_t i = 0; i < used; ++i) {
    Seat& seat = seats[i];
    if (seat.word.load() == word && seat.opened_by.load() == getpid()) seat.semaphore.Post();
  }
}

}  // namespace timer_thread::internal
