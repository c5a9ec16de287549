#include "tests/explore/heap.h"

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#include "tests/explore/world.h"

namespace timer_thread::explore {
namespace {

// Each thread has a part of its own, so that no address depends on the schedule.
constexpr size_t kPart = size_t{1} << 20;
alignas(4096) std::array<std::byte, kMaxThreads * kPart> arena;
std::array<size_t, kMaxThreads> used;
size_t live = 0;
bool (*allocation_fails)() = nullptr;  // Null while the arena is closed.

size_t RoundUp(size_t size, size_t alignment) { return (size + alignment - 1) & ~(alignment - 1); }

void* Allocate(size_t size, size_t alignment) {
  if (allocation_fails == nullptr) {
    void* memory = std::aligned_alloc(alignment, RoundUp(size + 1, alignment));
    Check(memory != nullptr, "the explorer is out of memory");
    return memory;
  }
  if (allocation_fails()) throw std::bad_alloc();
  const size_t thread = CurrentThread();
  const size_t offset = RoundUp(used[thread] + sizeof(size), alignment);
  used[thread] = offset + size;
  Check(used[thread] < kPart, "a thread allocated more than 1 MB");
  const size_t start = thread * kPart + offset;
  std::memcpy(&arena[start - sizeof(size)], &size, sizeof(size));
  std::memset(&arena[start], kUninitialised, size);
  ++live;
  return &arena[start];
}

void Free(void* memory) {
  const size_t start = reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(&arena);
  if (start >= arena.size()) return std::free(memory);
  size_t size = 0;
  std::memcpy(&size, &arena[start - sizeof(size)], sizeof(size));
  Check(size < arena.size(), "double free");
  std::memset(&arena[start - sizeof(size)], kFreed, sizeof(size) + size);
  --live;
}

}  // namespace

void OpenArena(bool (*should_fail)()) {
  used = {};
  live = 0;
  allocation_fails = should_fail;
}

size_t CloseArena() {
  allocation_fails = nullptr;
  return live;
}

}  // namespace timer_thread::explore

using timer_thread::explore::Allocate;
using timer_thread::explore::Free;

// The standard library's array and nothrow forms call these.
void* operator new(size_t size) { return Allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t to) {
  return Allocate(size, static_cast<size_t>(to));
}
void operator delete(void* memory) noexcept { Free(memory); }
void operator delete(void* memory, size_t) noexcept { Free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { Free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { Free(memory); }
