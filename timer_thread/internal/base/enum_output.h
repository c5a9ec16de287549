// Not public. What the operator<< of each public enum calls.
//
// Those operators are templates, so that one which a program wrote for itself is preferred and is
// no redefinition.

#ifndef TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_
#define TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_

#include <cstdint>
#include <initializer_list>
#include <iosfwd>

namespace timer_thread::internal {

// Prints names[value], or the number if there is no such name.
std::ostream& PrintEnumerator(std::ostream& out, int value,
                              std::initializer_list<const char*> names);

// For an enum that is an opaque number.
std::ostream& PrintHandle(std::ostream& out, uint64_t value);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_
