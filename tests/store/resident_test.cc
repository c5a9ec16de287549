// What the system really gets back, and whether memory_bytes says so.

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <string>

#include "tests/support/process.h"
#include "tests/support/support.h"
#include "timer_thread/idle_tracker.h"

namespace {
int pretended_page_size = 0;
constexpr bool kPageSizeIsNoexcept = noexcept(getpagesize());  // In glibc, but not in musl.
}  // namespace

// Takes the place of the C library's function.
extern "C" int getpagesize() noexcept(kPageSizeIsNoexcept) {
  return pretended_page_size != 0 ? pretended_page_size : static_cast<int>(sysconf(_SC_PAGESIZE));
}

namespace timer_thread {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

// The pool, the queue and a tracker each have a peak, which is over once Subside returns.
class Peak {
 public:
  Peak() {
    for (int i = 0; i < 500'000; ++i) {
      timers_->ScheduleAfter(1s, kNothing);
      EXPECT_TRUE(tracker_->Add(0).ok());
    }
    timers_->Advance(999ms);
    height_ = resident();
    EXPECT_GT(height_, 55 * kMegabyte);
  }

  void Subside() { timers_->Advance(31s); }

  int64_t height() const { return height_; }
  int64_t resident() const { return ResidentBytes() - before_; }
  int64_t reported() const {
    return static_cast<int64_t>(timers_->GetStats().memory_bytes + tracker_->memory_bytes());
  }

  void ExpectReportedIsResident() const {
    // The tolerance is for what malloc keeps.
    EXPECT_LE(std::abs(reported() - resident()), 2 * kMegabyte + resident() / 20)
        << reported() << " reported, " << resident() << " resident";
  }

 private:
  const std::unique_ptr<ManualScheduler> timers_ = NewManual();
  const std::unique_ptr<IdleTracker> tracker_ =
      IdleTracker::Create(*timers_, 2s, 1s, [](uint64_t /*key*/) {}).value();
  const int64_t before_ = ResidentBytes();
  int64_t height_ = 0;
};

class ResidentDeathTest : public testing::Test {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "the sanitizer's own memory stays";
  }
};

TEST_F(ResidentDeathTest, ThePagesGoBackToTheSystem) {
  InNewProcess([] {
    Peak peak;
    peak.ExpectReportedIsResident();
    peak.Subside();
    EXPECT_LE(peak.resident(), peak.height() / 10);
    peak.ExpectReportedIsResident();
  });
}

TEST_F(ResidentDeathTest, LockedPagesStayAndAreCounted) {
  void* probe = mmap(nullptr, 200 * kMegabyte, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const bool may_lock = mlock(probe, 200 * kMegabyte) == 0;
  munmap(probe, 200 * kMegabyte);
  if (!may_lock) GTEST_SKIP() << "it needs CAP_IPC_LOCK, or a higher RLIMIT_MEMLOCK";
  InNewProcess([] {
    ASSERT_EQ(mlockall(MCL_CURRENT | MCL_FUTURE), 0);
    Peak peak;
    peak.Subside();
    peak.ExpectReportedIsResident();
  });
}

TEST_F(ResidentDeathTest, LargePagesThatArePartlyInUseAreCounted) {
  InNewProcess([] {
    pretended_page_size = 64 * 1024;
    Peak peak;
    peak.Subside();
    EXPECT_LE(peak.resident(), peak.height() / 6);
    peak.ExpectReportedIsResident();
  });
}

// Does at once what the kernel does in time on a host whose huge pages are set to "always". Returns
// how many huge pages it made.
int CollapseIntoHugePages() {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, from Linux 6.1.
  constexpr uintptr_t kHuge = 2 * kMegabyte;
  std::stringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  int made = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-p 00000000 00:00 0") == std::string::npos) continue;
    uintptr_t begin = 0, end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> begin >> dash >> end;
    for (uintptr_t at = (begin + kHuge - 1) / kHuge * kHuge; at + kHuge <= end; at += kHuge) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      made += madvise(reinterpret_cast<void*>(at), kHuge, kCollapse) == 0 ? 1 : 0;
    }
  }
  return made;
}

TEST_F(ResidentDeathTest, HugePagesDoNotUndoTheTrim) {
  if (const std::vector<char> probe(6 * kMegabyte, 1); CollapseIntoHugePages() == 0) {
    GTEST_SKIP() << "this kernel makes no huge pages on request";
  }
  InNewProcess([] {
    Peak peak;
    peak.Subside();
    CollapseIntoHugePages();
    EXPECT_LE(peak.resident(), peak.height() / 5);
  });
}

}  // namespace
}  // namespace timer_thread
