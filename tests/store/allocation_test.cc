// Allocation: how much there is, and what happens when it fails. This is a program of its own
// because it replaces operator new, and the calls that map pages.

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <new>

#include "tests/support/support.h"
#include "timer_thread/calendar.h"
#include "timer_thread/idle_tracker.h"
#include "timer_thread/internal/base/system_pages.h"

namespace {

constexpr int64_t kForEver = std::numeric_limits<int64_t>::max();

std::atomic<int64_t> allocations{0};  // Failed ones too.
std::atomic<int64_t> live_bytes{0};

// Allocations fail while their number is in this range.
std::atomic<int64_t> fail_from{kForEver};
std::atomic<int64_t> fail_until{kForEver};

// With malloc's header and padding, which Stats includes and a sanitizer's allocator leaves out.
int64_t Footprint(void* memory) {
  if (memory == nullptr) return 0;
  return static_cast<int64_t>((malloc_usable_size(memory) + sizeof(size_t) + 15) / 16 * 16);
}

bool NextAllocationFails() {
  const int64_t number = allocations++;
  return number >= fail_from && number < fail_until;
}

void* Allocate(size_t size, std::align_val_t alignment) noexcept {
  if (NextAllocationFails()) return nullptr;
  void* memory = nullptr;
  const size_t boundary = std::max(static_cast<size_t>(alignment), alignof(std::max_align_t));
  if (posix_memalign(&memory, boundary, size) != 0) return nullptr;
  live_bytes += Footprint(memory);
  return memory;
}

void* AllocateOrThrow(size_t size, std::align_val_t alignment) {
  if (void* memory = Allocate(size, alignment)) return memory;
  throw std::bad_alloc();
}

void Free(void* memory) noexcept {
  live_bytes -= Footprint(memory);
  std::free(memory);
}

}  // namespace

void* operator new(size_t size) { return AllocateOrThrow(size, {}); }
void* operator new(size_t size, std::align_val_t to) { return AllocateOrThrow(size, to); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return Allocate(size, {}); }
void* operator new(size_t size, std::align_val_t to, const std::nothrow_t&) noexcept {
  return Allocate(size, to);
}
void* operator new[](size_t size) { return AllocateOrThrow(size, {}); }
void* operator new[](size_t size, std::align_val_t to) { return AllocateOrThrow(size, to); }
void* operator new[](size_t size, const std::nothrow_t&) noexcept { return Allocate(size, {}); }
void operator delete[](void* memory) noexcept { Free(memory); }
void operator delete[](void* memory, size_t) noexcept { Free(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { Free(memory); }
void operator delete(void* memory) noexcept { Free(memory); }
void operator delete(void* memory, size_t) noexcept { Free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { Free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { Free(memory); }

namespace timer_thread {

size_t internal::PageSize() { return static_cast<size_t>(getpagesize()); }

void* internal::MapPages(size_t bytes) {
  if (NextAllocationFails()) return nullptr;
  live_bytes += static_cast<int64_t>(bytes);
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void internal::UnmapPages(void* first, size_t bytes) {
  live_bytes -= static_cast<int64_t>(bytes);
  munmap(first, bytes);
}

// As in a process that locks its memory, so that all that is mapped counts.
bool internal::DiscardPages(void* /*first*/, size_t /*bytes*/) { return false; }

namespace {

// While it exists, `count` allocations fail after the next `successes`. GoogleTest's macros
// allocate only to report a failure, but its matchers always do.
class Shortage {
 public:
  explicit Shortage(int64_t successes = 0, int64_t count = kForEver / 2) {
    fail_until = allocations + successes + count;
    fail_from = allocations + successes;
  }
  ~Shortage() { fail_from = kForEver; }

  bool struck() const { return allocations > fail_from; }
};

// Runs `scenario` with each of its allocations failing in turn: alone, and with all that follow.
void FailEachAllocation(const std::function<void()>& scenario) {
  for (const int64_t count : {int64_t{1}, kForEver / 2}) {
    bool struck = true;
    int64_t successes = 0;
    for (; struck; ++successes) {
      const int64_t bytes_before = live_bytes;
      {
        const Shortage shortage(successes, count);
        scenario();
        struck = shortage.struck();
      }
      ASSERT_EQ(live_bytes, bytes_before) << count << " failing after " << successes;
    }
    EXPECT_GT(successes, 3) << "operator new was not replaced";
  }
}

// Gives the memory back before GoogleTest needs it for the report.
bool Holds(bool condition) {
  if (!condition) fail_from = kForEver;
  return condition;
}

int LowestFreeDescriptor() {
  const int fd = open("/dev/null", O_RDONLY);
  close(fd);
  return fd;
}

TEST(AllocationTest, CreateReportsEachFailureAndLeaksNothing) {
  const auto ok_or_exhausted = [](const absl::Status& status) {
    return Holds(status.ok() || absl::IsResourceExhausted(status));
  };
  const int free_descriptor = LowestFreeDescriptor();
  FailEachAllocation([&] { EXPECT_TRUE(ok_or_exhausted(ManualScheduler::Create().status())); });
  FailEachAllocation([&] { EXPECT_TRUE(ok_or_exhausted(PollableScheduler::Create().status())); });
  FailEachAllocation([&] { EXPECT_TRUE(ok_or_exhausted(TimerThread::Create().status())); });
  EXPECT_EQ(LowestFreeDescriptor(), free_descriptor);
}

class EachQueueTest : public testing::TestWithParam<QueueKind> {};

INSTANTIATE_TEST_SUITE_P(, EachQueueTest, testing::ValuesIn(kAllQueues),
                         testing::PrintToStringParamName());

TEST_P(EachQueueTest, AcceptedTimersFireOnTimeWhicheverAllocationFails) {
  struct Timer {
    TimerId id;
    TimePoint deadline;
    int runs = 0;
  };
  FailEachAllocation([] {
    const auto created = ManualScheduler::Create(WithQueue(GetParam()));
    if (!created.ok()) return;
    ManualScheduler& timers = **created;
    std::array<Timer, 100> all;
    int ticks = 0;
    const TimerId periodic = timers.ScheduleEvery(300ms, [&ticks] { ++ticks; });
    for (size_t i = 0; i < all.size(); ++i) {
      Timer& timer = all[i];
      timer.deadline = TimePoint(static_cast<int>(i * 37 % 25) * 130ms);
      timer.id = timers.ScheduleAt(timer.deadline, [&timers, &timer] {
        EXPECT_TRUE(Holds(timers.Now() == timer.deadline));
        ++timer.runs;
      });
    }
    timers.Advance(4s);
    for (const Timer& timer : all) EXPECT_TRUE(Holds(timer.runs == (timer.id ? 1 : 0)));
    EXPECT_TRUE(Holds(ticks == (periodic ? 13 : 0)));
  });
}

TEST_P(EachQueueTest, StatsAccountForTheMemoryAndDestructionReleasesIt) {
  const int64_t before = live_bytes;
  auto timers = NewManual(WithQueue(GetParam()));
  for (int i = 0; i < 20'000; ++i) timers->ScheduleAfter(i % 50 * 1s, kNothing);
  timers->Advance(1ms);
  const auto held = static_cast<double>(live_bytes - before);
  EXPECT_NEAR(static_cast<double>(timers->GetStats().memory_bytes), held, held / 100);
  timers.reset();
  EXPECT_EQ(live_bytes, before);
}

class EachDriverTest : public testing::TestWithParam<Driver> {};

INSTANTIATE_TEST_SUITE_P(, EachDriverTest, testing::ValuesIn(kAllDrivers),
                         testing::PrintToStringParamName());

TEST_P(EachDriverTest, WithNoMemoryLeftScheduleRefusesAndTheRestGoesOn) {
  Probe probe;
  Driven timers(GetParam(), WithMaxPending(100'000));
  std::vector<TimerId> ids;
  ids.reserve(100'000);
  while (ids.size() < 5000) ids.push_back(timers->ScheduleAfter(1h, probe.MakeCallback()));
  const std::function<bool()> all_ran = [&] { return probe.runs == static_cast<int>(ids.size()); };

  TimerId refused;
  {
    const Shortage shortage;
    while ((refused = timers->ScheduleAfter(1h, probe.MakeCallback()))) ids.push_back(refused);
    // Any task that is freed can be used again, wherever it is.
    for (size_t i = 0; i < ids.size(); i += 97) {
      timers->Cancel(ids[i]);
      ids[i] = timers->ScheduleAfter(1h, probe.MakeCallback());
      ASSERT_TRUE(Holds(static_cast<bool>(ids[i])));
    }
    for (const TimerId id : ids) timers->RescheduleAfter(id, 1ms);
    timers.RunUntil(all_ran);
  }
  EXPECT_THAT(refused.status(), IsError(absl::StatusCode::kResourceExhausted, "out of memory"));

  // It recovers, and the refusal has used up none of max_pending.
  for (int i = 0; i < 100'000; ++i) ASSERT_TRUE(timers->ScheduleAfter(1h, kNothing));
}

TEST(AllocationTest, OrderReturnsASecondAfterAShortage) {
  const auto timers = NewManual();
  {
    const Shortage shortage;
    timers->Advance(1ms);
    EXPECT_TRUE(Holds(shortage.struck()));
  }
  timers->Advance(1s);
  std::vector<int> order;
  for (const int ms : {3, 2, 1}) timers->ScheduleAfter(ms * 1ms, [&, ms] { order.push_back(ms); });
  timers->Jump(3ms);
  EXPECT_THAT(order, testing::ElementsAre(1, 2, 3));
}

TEST(AllocationTest, AJobThatGetsNoMemoryStillRunsAndIsCounted) {
  std::vector<Callback> jobs;
  Probe probe;
  const auto timers =
      NewManual(WithExecutor([&](Callback job) { jobs.push_back(std::move(job)); }));
  timers->ScheduleAfter(1s, probe.MakeCallback());
  timers->ScheduleEvery(1s, probe.MakeCallback());
  const TimerId cancelled = timers->ScheduleAfter(1s, probe.MakeCallback());
  timers->Advance(1s);
  timers->Cancel(cancelled);
  {
    const Shortage shortage;
    for (Callback& job : jobs) job();
    EXPECT_TRUE(Holds(shortage.struck()));
  }
  EXPECT_EQ(probe.runs, 2);
  EXPECT_THAT(timers->GetStats(), HasOutcomes({1, 1, 0, 1}));
  EXPECT_EQ(timers->GetStats().periodic_runs, 1U);
}

TEST(AllocationTest, ASmallCallableAndItsJobNeedNone) {
  const auto timers = NewManual(WithExecutor([](Callback job) { job(); }));
  int runs = 0;
  int step = 1;
  const auto two_pointers = [&runs, &step] { runs += step; };
  const auto use = [&] {
    for (int i = 0; i < 1000; ++i) {
      timers->Cancel(timers->ScheduleEvery(1s, two_pointers));
      timers->RescheduleAfter(timers->ScheduleAfter(1s, two_pointers), 1ms);
      timers->Advance(1ms);
    }
  };
  use();
  const int64_t before = allocations;
  use();
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(runs, 2000);
}

TEST(AllocationTest, AnIdleTrackerReportsEachFailureAndATouchNeedsNone) {
  FailEachAllocation([] {
    const auto timers = ManualScheduler::Create();
    if (!timers.ok()) return;
    size_t reported = 0;
    const auto tracker = IdleTracker::Create(**timers, 2s, 1s, [&](uint64_t) { ++reported; });
    if (!tracker.ok()) return;
    size_t added = 0;
    for (int i = 0; i < 600; ++i) {
      const auto handle = (*tracker)->Add(0);
      EXPECT_TRUE(Holds(handle.ok() || absl::IsResourceExhausted(handle.status())));
      added += handle.ok() ? 1U : 0U;
      EXPECT_TRUE(Holds((*timers)->GetStats().pending == std::min<size_t>(added, 1)));
      const int64_t before = allocations;
      EXPECT_TRUE(Holds(!handle.ok() || ((*tracker)->Touch(*handle) && allocations == before)));
    }
    (*timers)->Advance(3s);
    EXPECT_TRUE(Holds(reported == added));
  });
}

TEST(AllocationTest, ACalendarReportsEachFailure) {
  for (int successes = 0; successes < 8; ++successes) {
    const auto timers = NewManual();
    Calendar calendar(*timers);
    int runs = 0;
    const Shortage shortage(successes);
    const auto id = calendar.ScheduleAt(absl::UnixEpoch(), [&runs] { ++runs; });
    timers->Advance(0s);
    EXPECT_TRUE(Holds(id.ok() ? runs == 1 : absl::IsResourceExhausted(id.status())));
    EXPECT_TRUE(Holds(calendar.size() == 0));
  }
}

TEST(AllocationTest, ALargeCallableThatGetsNoMemoryIsRefused) {
  const auto timers = NewManual();
  const auto payload = std::make_shared<int>();
  const auto large = [payload, padding = std::array<char, 100>()](auto... /*key*/) {
    static_cast<void>(padding);
  };
  Calendar calendar(*timers);
  timers->ScheduleAfter(1h, kNothing);
  std::array<TimerId, 3> ids;
  std::array<absl::StatusCode, 2> codes = {};
  {
    const Shortage shortage;
    ids = {timers->ScheduleAfter(1s, large), timers->ScheduleAt(TimePoint(), large),
           timers->ScheduleEvery(1s, large)};
    codes = {calendar.ScheduleAt(absl::UnixEpoch(), large).status().code(),
             IdleTracker::Create(*timers, 2s, 1s, large).status().code()};
  }
  for (const TimerId id : ids) {
    EXPECT_THAT(id.status(), IsError(absl::StatusCode::kResourceExhausted, "out of memory"));
  }
  EXPECT_THAT(codes, testing::Each(absl::StatusCode::kResourceExhausted));
  EXPECT_EQ(timers->GetStats().refused, ids.size());
  EXPECT_EQ(payload.use_count(), 2);
}

TEST(AllocationTest, ACallableOfUpTo32BytesNeedsNone) {
  const auto timers = NewManual(WithMaxPending(1000));
  const auto call = std::make_shared<int>(0);
  const std::array<int, (32 - sizeof(call)) / sizeof(int)> rest = {1};
  const auto fits = [call = call, rest = rest] { *call += rest[0]; };
  static_assert(sizeof(fits) == 32);
  timers->Cancel(timers->ScheduleAfter(1s, fits));
  const int64_t before = allocations;
  for (int i = 0; i < 10'000; ++i) {
    timers->Cancel(timers->ScheduleAfter(1s, fits));
    timers->Cancel(timers->ScheduleEvery(1s, fits));
  }
  EXPECT_EQ(allocations, before);
  timers->ScheduleAfter(1s, [fits, more = 1]() mutable {
    if (more-- > 0) fits();
  });
  EXPECT_EQ(allocations, before + 1);
  timers->ScheduleAfter(1s, fits);
  timers->Advance(1s);
  EXPECT_EQ(*call, 2);
  EXPECT_EQ(call.use_count(), 2);
}

}  // namespace
}  // namespace timer_thread
