// Not public. The names of plain functions. It has no lock.

#ifndef TIMER_THREAD_INTERNAL_STATS_CALLBACK_NAME_H_
#define TIMER_THREAD_INTERNAL_STATS_CALLBACK_NAME_H_

#include <atomic>
#include <string>

namespace timer_thread::internal {

class Symbols {
 public:
  Symbols() = default;
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;
  ~Symbols();

  // Empty if there is no such symbol, as in a stripped file. Any address is safe. The first call
  // for it searches the module's file, which takes milliseconds; Abseil's own cache would forget a
  // failure, and is passed over when two threads ask at once.
  const char* NameOf(const void* function);

 private:
  struct Known {
    const void* function;
    std::string name;
    const Known* next;
  };

  std::atomic<const Known*> known_{nullptr};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STATS_CALLBACK_NAME_H_
