#include "timer_thread/internal/engine/recorder.h"

#include <algorithm>
#include <chrono>

namespace timer_thread::internal {

void Recorder::BeginRun(Record& record) {
  const MutexLock lock(mutex_);
  ++(record.run.cadence.periodic() ? stats_.periodic_runs : stats_.fired);
  stats_.lateness.Record(std::chrono::nanoseconds(Subtract(record.started, record.run.due)));
  record.older = newest_;
  (newest_ != nullptr ? newest_->newer : oldest_) = &record;
  newest_ = &record;
}

void Recorder::EndRun(Record& record, Nanos now) {
  const MutexLock lock(mutex_);
  if (!record.run.cadence.periodic()) ++one_shots_finished_;
  stats_.busy_time = std::chrono::nanoseconds(Add(stats_.busy_time.count(), now - record.started));
  (record.older != nullptr ? record.older->newer : oldest_) = record.newer;
  (record.newer != nullptr ? record.newer->older : newest_) = record.older;
}

void Recorder::CountDrop() {
  const MutexLock lock(mutex_);
  ++stats_.dropped;
}

Stats Recorder::Read(const Pool& pool) {
  uint64_t released = 0;
  uint64_t occupied = 0;
  uint64_t pending = 0;
  pool.ForEachTask([&](const Task& task) {
    const Task::Census census = task.TakeCensus();
    released += census.generation - pool.first_generation();
    occupied += census.occupied ? 1 : 0;
    pending += census.pending ? 1 : 0;
  });

  const MutexLock lock(mutex_);
  // These two were counted before their tasks were released, and are read after the census. So the
  // difference is never too high, and its greatest value so far is a counter that never goes back.
  const uint64_t not_cancelled = one_shots_finished_ + stats_.dropped;
  stats_.cancelled = std::max(stats_.cancelled, released - std::min(released, not_cancelled));

  Stats stats = stats_;
  stats.scheduled = released + occupied;
  stats.pending = pending;
  stats.refused = refused_.load();
  stats.wakeups = wakeups_.load();
  stats.memory_bytes = pool.memory_bytes() + queue_bytes_.load();
  if (oldest_ != nullptr) stats.running = {oldest_->run.id, ToTimePoint(oldest_->started), {}};
  return stats;
}

}  // namespace timer_thread::internal
