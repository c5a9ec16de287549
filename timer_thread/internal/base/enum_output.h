// Not public. What the operator<< of each public enum calls.

#ifndef TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_
#define TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_

#include <cstddef>
#include <initializer_list>
#include <ostream>

namespace timer_thread::internal {

// Prints names[value], or the number if there is no such name.
inline std::ostream& PrintEnumerator(std::ostream& out, int value,
                                     std::initializer_list<const char*> names) {
  const bool named = value >= 0 && static_cast<size_t>(value) < names.size();
  return named ? out << names.begin()[value] : out << value;
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_ENUM_OUTPUT_H_
