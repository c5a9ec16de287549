#include "timer_thread/internal/stats/callback_name.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/debugging/symbolize.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/system_pages.h"

namespace timer_thread::internal {
namespace {

// Abseil's symbolizer aborts if it cannot map its own memory. A server can run out of mappings and
// live on, as brpc does when it has too many stacks.
bool CanMapMemory() {
  constexpr size_t kBytes = size_t{1} << 20;
  void* const pages = MapPages(kBytes);
  if (pages != nullptr) UnmapPages(pages, kBytes);
  return pages != nullptr;
}

}  // namespace

void AtomicLabel::Store(const Label& label) {
  constexpr auto kPublish = std::memory_order_release;  // Pairs with Load.
  function_.store(label.function, kPublish);
  const size_t size = std::min(label.type.size(), sizeof(type_) - 1);
  for (size_t i = 0; i < size / 8; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, label.type.data() + 8 * i, 8);
    type_[i].store(word, kPublish);
  }
  uint64_t last = 0;
  if (size % 8 != 0) std::memcpy(&last, label.type.data() + size / 8 * 8, size % 8);
  type_[size / 8].store(last, kPublish);
}

LabelCopy AtomicLabel::Load() const {
  LabelCopy copy = {function_.load(), {}};
  for (size_t i = 0; i < type_.size(); ++i) copy.type[i] = type_[i].load();
  return copy;
}

CallbackNames::~CallbackNames() {
  for (const Cached* cached = cache_.load(); cached != nullptr;) {
    delete std::exchange(cached, cached->next);
  }
}

std::string CallbackNames::NameOf(const LabelCopy& label) {
  std::string name;
  TryAllocating([&] {
    name = label.function != nullptr ? SymbolOf(label.function)
                                     : reinterpret_cast<const char*>(label.type.data());
  });
  return name;
}

// Any address is safe, even one in a module that has been unloaded.
const char* CallbackNames::SymbolOf(const void* function) {
  for (const Cached* cached = cache_.load(); cached != nullptr; cached = cached->next) {
    if (cached->function == function) return cached->name.c_str();
  }
  if (!CanMapMemory()) return "";
  std::array<char, 256> name = {};
  const bool found = absl::Symbolize(function, name.data(), name.size());
  auto* added = new Cached{function, found ? name.data() : "", nullptr};
  while (!cache_.compare_exchange_weak(added->next, added)) continue;
  return added->name.c_str();
}

}  // namespace timer_thread::internal
