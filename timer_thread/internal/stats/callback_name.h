// Not public. Turns the Label of a callable into the name that Stats and on_slow_run show. No call
// in this file takes a lock.

#ifndef TIMER_THREAD_INTERNAL_STATS_CALLBACK_NAME_H_
#define TIMER_THREAD_INTERNAL_STATS_CALLBACK_NAME_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "timer_thread/internal/base/label.h"

namespace timer_thread::internal {

// A Label that stays valid after its callable is destroyed, and its plugin unloaded.
struct LabelCopy {
  static constexpr size_t kWords = 32;

  const void* function;
  std::array<uint64_t, kWords> type;  // Text that ends with a zero byte.
};

// A LabelCopy that one thread writes while others read it. A read may mix two writes, so the caller
// must detect that, as with a seqlock: the stores are releases, and the loads acquire.
class AtomicLabel {
 public:
  void Store(const Label& label);
  LabelCopy Load() const;

 private:
  std::atomic<const void*> function_{nullptr};
  std::array<std::atomic<uint64_t>, LabelCopy::kWords> type_ = {};
};

class CallbackNames {
 public:
  CallbackNames() = default;
  CallbackNames(const CallbackNames&) = delete;
  CallbackNames& operator=(const CallbackNames&) = delete;
  ~CallbackNames();

  // The name of the type, or the symbol of the function. It is empty if there is no such symbol, as
  // in a stripped file, and while the process can get no memory or no mapping.
  std::string NameOf(const LabelCopy& label);

 private:
  // The first look-up of a function searches its module's file, which takes milliseconds. Abseil's
  // own cache would forget a failure, and is bypassed when two threads ask at once.
  struct Cached {
    const void* function;
    std::string name;
    const Cached* next;
  };

  const char* SymbolOf(const void* function);

  std::atomic<const Cached*> cache_{nullptr};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STATS_CALLBACK_NAME_H_
