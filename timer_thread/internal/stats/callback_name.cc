#include "timer_thread/internal/stats/callback_name.h"

#include <array>
#include <utility>

#include "absl/debugging/symbolize.h"
#include "timer_thread/internal/base/system_pages.h"

namespace timer_thread::internal {
namespace {

// Abseil's symbolizer aborts if it cannot map its own memory. A server can run out of mappings and
// live on, as brpc does when it has too many stacks.
bool HasRoomToSymbolize() {
  constexpr size_t kBytes = size_t{1} << 20;
  void* const pages = MapPages(kBytes);
  if (pages != nullptr) UnmapPages(pages, kBytes);
  return pages != nullptr;
}

}  // namespace

Symbols::~Symbols() {
  for (const Known* known = known_.load(); known != nullptr;) {
    delete std::exchange(known, known->next);
  }
}

const char* Symbols::NameOf(const void* function) {
  for (const Known* known = known_.load(); known != nullptr; known = known->next) {
    if (known->function == function) return known->name.c_str();
  }
  if (!HasRoomToSymbolize()) return "";
  std::array<char, 256> name = {};
  const bool found = absl::Symbolize(function, name.data(), name.size());
  auto* added = new Known{function, found ? name.data() : "", nullptr};
  while (!known_.compare_exchange_weak(added->next, added)) continue;
  return added->name.c_str();
}

}  // namespace timer_thread::internal
