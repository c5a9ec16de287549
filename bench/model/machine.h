// A model of a machine with many cores, each running one thread, that counts how often a cache line
// moves between them. docs/performance.md says what it leaves out.
//
// Each core has a clock, and the one that is furthest behind takes the next step. A step is an
// atomic operation of the library: it costs a hit, or a transfer if another core has the line.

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

// Time passes for this core alone.
void Work(Nanos time);

// `function` names the line in the report, if it is the last to write it.
void Read(const void* address);
void Write(const void* address, const char* function);

struct Traffic {
  uint64_t transfers = 0;
  uint64_t of_hottest_line = 0;
  std::string hottest_line;
};

// Since the last call.
Traffic TakeTraffic();

}  // namespace bench::model

#endif  // BENCH_MODEL_MACHINE_H_
