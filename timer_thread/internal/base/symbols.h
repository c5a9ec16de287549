// Not public. Names a callback from the address of its code.

#ifndef TIMER_THREAD_INTERNAL_BASE_SYMBOLS_H_
#define TIMER_THREAD_INTERNAL_BASE_SYMBOLS_H_

#include <string>

namespace timer_thread::internal {

// The name of the function that starts at `code`. For an invoker of absl::AnyInvocable or of
// std::function (see erased.h), the name of the type that it calls. Empty if there is no such
// symbol, as in a stripped file, and off Linux.
//
// Any address is safe. Each call reads a symbol table from its file, and takes no lock in the
// process but the allocator's.
std::string NameOfCode(const void* code);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_SYMBOLS_H_
