#include "timer_thread/internal/queue/make_queue.h"

#include <utility>

#include "timer_thread/internal/queue/hashed_wheel.h"
#include "timer_thread/internal/queue/heap_queue.h"
#include "timer_thread/internal/queue/hierarchical_wheel.h"
#include "timer_thread/internal/queue/list_queue.h"
#include "timer_thread/internal/queue/tree_queue.h"

namespace timer_thread::queue {

std::unique_ptr<Queue> MakeQueue(QueueKind kind, Nanos wheel_tick, IsStale is_stale) {
  switch (kind) {
    case QueueKind::kHeap:
      break;
    case QueueKind::kTree:
      return std::make_unique<TreeQueue>(std::move(is_stale));
    case QueueKind::kList:
      return std::make_unique<ListQueue>(std::move(is_stale));
    case QueueKind::kHashedWheel:
      return std::make_unique<HashedWheel>(wheel_tick, std::move(is_stale));
    case QueueKind::kHierarchicalWheel:
      return std::make_unique<HierarchicalWheel>(wheel_tick, std::move(is_stale));
  }
  return std::make_unique<HeapQueue>(std::move(is_stale));
}

}  // namespace timer_thread::queue
