// The futex of platform.h, on condition variables: for systems other than Linux.

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <new>

#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {
namespace {

// Words that share a room wake each other now and then, which FutexWait allows.
struct Room {
  std::mutex mutex;
  std::condition_variable changed;
};
using Rooms = std::array<Room, 61>;

// Never destroyed, for threads that outlive main. Built anew in a forked child, where a mutex may
// be held by a thread that no longer exists.
alignas(Rooms) std::array<std::byte, sizeof(Rooms)> storage;
Rooms* rooms = nullptr;

void BuildRooms() { rooms = new (storage.data()) Rooms; }

Room& RoomOf(const Atomic<uint32_t>* word) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    BuildRooms();
    pthread_atfork(nullptr, nullptr, BuildRooms);
  });
  return (*rooms)[reinterpret_cast<uintptr_t>(word) % rooms->size()];
}

}  // namespace

void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  Room& room = RoomOf(&word);
  std::unique_lock<std::mutex> lock(room.mutex);
  if (word.load() != expected) return;
  // Some standard libraries overflow when they convert a far deadline to the wall clock.
  constexpr Nanos kYear = kSecond * 3600 * 24 * 365;
  room.changed.wait_until(lock, ToTimePoint(std::min(deadline, MonotonicNow() + kYear)));
}

void FutexWakeOne(const Atomic<uint32_t>* word) { FutexWakeAll(word); }

void FutexWakeAll(const Atomic<uint32_t>* word) {
  Room& room = RoomOf(word);
  const std::lock_guard<std::mutex> lock(room.mutex);
  room.changed.notify_all();
}

}  // namespace timer_thread::internal
