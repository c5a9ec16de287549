// A shared object that hides its symbols, and so has its own copy of each static in a header.

#include "timer_thread/integrations/asio.h"

__attribute__((visibility("default"))) void SleepInPlugin(timer_thread::Scheduler& timers,
                                                          void (*on_wake)(void*), void* argument) {
  timer_thread::AsyncSleepFor(timers, std::chrono::milliseconds(1), [=](auto error) {
    if (!error) on_wake(argument);
  });
}
