#include "timer_thread/options.h"

#include "timer_thread/internal/base/enum_output.h"

namespace timer_thread {

std::ostream& operator<<(std::ostream& out, CancelResult result) {
  return internal::PrintEnumerator(out, static_cast<int>(result),
                                   {"kCancelled", "kRunning", "kNotFound"});
}

std::ostream& operator<<(std::ostream& out, MissedTicks missed) {
  return internal::PrintEnumerator(out, static_cast<int>(missed), {"kSkip", "kDelay", "kCatchUp"});
}

std::ostream& operator<<(std::ostream& out, QueueKind kind) {
  return internal::PrintEnumerator(
      out, static_cast<int>(kind),
      {"kHeap", "kTree", "kList", "kHashedWheel", "kHierarchicalWheel"});
}

}  // namespace timer_thread
