#include "timer_thread/internal/engine/core.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "timer_thread/internal/base/os_scheduling.h"

namespace timer_thread::internal {
namespace {

constexpr size_t kMaxBuckets = 1024;

// Enough that two running threads seldom share a bucket. `tools/run buckets` measures the choice.
uint32_t BucketCount(size_t requested) {
  if (requested != 0) return static_cast<uint32_t>(requested);
  return std::clamp(4 * CpuCount(), 64U, uint32_t{kMaxBuckets});
}

}  // namespace

absl::Status Validate(const SchedulerOptions& options) {
  if (options.num_buckets > kMaxBuckets) {
    return absl::InvalidArgumentError(
        absl::StrCat("num_buckets is ", options.num_buckets, "; the limit is ", kMaxBuckets));
  }
  if (options.queue < QueueKind::kHeap || options.queue > QueueKind::kHierarchicalWheel) {
    return absl::InvalidArgumentError("queue must be one of the five values of QueueKind");
  }
  if (options.wheel_tick.nanos() <= 0 || options.wheel_tick.nanos() == kNever) {
    return absl::InvalidArgumentError("wheel_tick must be positive and finite");
  }
  if (options.slow_callback_threshold.nanos() < 0) {
    return absl::InvalidArgumentError("slow_callback_threshold must be zero or more");
  }
  return absl::OkStatus();
}

CoreRef Ref(Core& core) {
  core.references_.fetch_add(1);
  return CoreRef(&core);
}

void CoreUnref::operator()(Core* core) const {
  // A forked child leaks the core: another thread may have been in the middle of changing it.
  if (!core->forked() && core->references_.fetch_sub(1) == 1) delete core;
}

CoreRef Core::Create(const SchedulerOptions& options, CoreParts parts) {
  // A random start makes the ids of two schedulers differ, and leaves half of the generations.
  if (parts.first_generation == 0) {
    parts.first_generation = 1 + RandomSeed() % (kLastGeneration / 2);
  }
  return CoreRef(new Core(options, std::move(parts), BucketCount(options.num_buckets)));
}

Core::Core(const SchedulerOptions& options, CoreParts parts, uint32_t bucket_count)
    : virtual_time(parts.on_virtual_time ? std::make_unique<VirtualTime>() : nullptr),
      quota(options.max_pending, bucket_count),
      buckets(bucket_count),
      wakeup(pool, std::move(parts.waker)),
      queue_tick(options.queue >= QueueKind::kHashedWheel ? options.wheel_tick.nanos() : 0),
      pool(parts.first_generation, /*has_sequence_numbers=*/parts.on_virtual_time),
      allowed_lateness(Add(parts.oversleep, queue_tick)),
      on_slow_run(options.on_slow_run),
      slow_threshold(on_slow_run ? options.slow_callback_threshold.nanos() : kNever) {}

Stats Core::GetStats(Recorder::Naming naming) {
  if (forked()) return {};
  const auto clock = [this] { return Now(); };
  Stats stats = recorder.Read(pool, buckets, clock, naming);
  stats.memory_bytes += sizeof(Core) + quota.memory_bytes();
  return stats;
}

}  // namespace timer_thread::internal
