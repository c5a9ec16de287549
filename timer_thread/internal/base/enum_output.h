// Not public. What the operator<< of each public enum calls.

#ifndef TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_
#define TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_

#include <initializer_list>
#include <iosfwd>

namespace timer_thread::internal {

// Prints names[value], or the number if there is no such name.
std::ostream& PrintEnumerator(std::ostream& out, int value,
                              std::initializer_list<const char*> names);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_
