#include "timer_thread/internal/base/enum_output.h"

#include <ostream>

namespace timer_thread::internal {

std::ostream& PrintEnumerator(std::ostream& out, int value,
                              std::initializer_list<const char*> names) {
  const bool named = value >= 0 && static_cast<size_t>(value) < names.size();
  return named ? out << names.begin()[value] : out << value;
}

}  // namespace timer_thread::internal
