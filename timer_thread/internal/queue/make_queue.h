// Not public. Creates the queues. Each is defined and described in its own source file.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_MAKE_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_MAKE_QUEUE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "timer_thread/internal/queue/queue.h"
#include "timer_thread/options.h"

namespace timer_thread::queue {

std::unique_ptr<Queue> MakeHeapQueue(IsStale is_stale);
std::unique_ptr<Queue> MakeTreeQueue(IsStale is_stale);
std::unique_ptr<Queue> MakeListQueue(IsStale is_stale);
std::unique_ptr<Queue> MakeHashedWheel(Nanos tick_length, IsStale is_stale);
std::unique_ptr<Queue> MakeHierarchicalWheel(Nanos tick_length, IsStale is_stale);

inline std::unique_ptr<Queue> MakeQueue(QueueKind kind, Nanos wheel_tick, IsStale is_stale) {
  switch (kind) {
    case QueueKind::kHeap:
      break;
    case QueueKind::kTree:
      return MakeTreeQueue(std::move(is_stale));
    case QueueKind::kList:
      return MakeListQueue(std::move(is_stale));
    case QueueKind::kHashedWheel:
      return MakeHashedWheel(wheel_tick, std::move(is_stale));
    case QueueKind::kHierarchicalWheel:
      return MakeHierarchicalWheel(wheel_tick, std::move(is_stale));
  }
  return MakeHeapQueue(std::move(is_stale));
}

using SequenceNumberOf = std::function<uint64_t(uint64_t ticket)>;
std::unique_ptr<Queue> MakeSequencedQueue(std::unique_ptr<Queue> inner, SequenceNumberOf number_of);

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_MAKE_QUEUE_H_
