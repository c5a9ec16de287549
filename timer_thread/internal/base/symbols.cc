#include "timer_thread/internal/base/symbols.h"

#include <array>
#include <utility>

#include "absl/debugging/symbolize.h"

namespace timer_thread::internal {

Symbols::~Symbols() {
  for (const Known* known = known_.load(); known != nullptr;) {
    delete std::exchange(known, known->next);
  }
}

const std::string& Symbols::NameOf(const void* function) {
  for (const Known* known = known_.load(); known != nullptr; known = known->next) {
    if (known->function == function) return known->name;
  }
  std::array<char, 256> name = {};
  const bool found = absl::Symbolize(function, name.data(), name.size());
  auto* added = new Known{function, found ? name.data() : "", nullptr};
  while (!known_.compare_exchange_weak(added->next, added)) continue;
  return added->name;
}

}  // namespace timer_thread::internal
