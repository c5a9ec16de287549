// During an execution, operator new takes from an arena that never reuses memory and overwrites
// what is freed. So a use after free is seen, and an execution can be abandoned at any point.

#ifndef TESTS_EXPLORE_HEAP_H_
#define TESTS_EXPLORE_HEAP_H_

#include <cstddef>
#include <cstdint>

namespace timer_thread::explore {

// What fills new memory, and freed memory. As a pointer either faults; as a size it is too large.
inline constexpr uint8_t kUninitialised = 0xCD;
inline constexpr uint8_t kFreed = 0xDD;

// Empties the arena. Each allocation from now on fails if `should_fail` says so.
void OpenArena(bool (*should_fail)());

// Returns the number of allocations that were not freed.
size_t CloseArena();

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_HEAP_H_
