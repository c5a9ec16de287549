// A model of a machine with many cores, each running one thread, that counts how often a cache line
// moves between them. docs/performance.md says what it leaves out.
//
// Each core has a clock, and the core whose clock is furthest behind takes the next step. A step is
// one atomic operation of the library. It costs a cache hit, or a transfer if the line has to come
// from another core.

#ifndef BENCH_MODEL_MACHINE_H_
#define BENCH_MODEL_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/thread_state.h"

namespace bench::model {

using timer_thread::internal::Nanos;

inline constexpr size_t kMaxCores = 258;  // 256 producers, the timer thread and the director.

// Runs `director` on core 0. It must end the process.
void Boot(std::function<void()> director);
void StartCore(std::function<void()> body);

size_t CurrentCore();
timer_thread::internal::ThreadState& CurrentThreadState();
Nanos Now();

// Advances the calling core's clock, and lets the cores that are now behind it run.
void Work(Nanos time);

// An atomic access by the calling core. Traffic names a line after its last writer's `function`.
void Read(const void* address);
void Write(const void* address, const char* function);

struct Traffic {
  uint64_t transfers = 0;
  uint64_t of_hottest_line = 0;
  std::string hottest_line;
};

// Returns the transfers since the last call.
Traffic TakeTraffic();

}  // namespace bench::model

#endif  // BENCH_MODEL_MACHINE_H_
