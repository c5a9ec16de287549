// From an index to its slab, on both sides of kFirstSlabs.

#include "timer_thread/internal/store/pool.h"

#include <set>

#include "gtest/gtest.h"

namespace timer_thread::internal {
namespace {

TEST(PoolTest, FindsEachSlabOnceItIsThere) {
  Pool pool(/*first_generation=*/1, /*ranked=*/false);
  std::set<const Slab*> seen;
  for (uint32_t number = 0; number < kFirstSlabs + 2; ++number) {
    const uint32_t first = number * kTasksPerSlab;
    ASSERT_EQ(pool.FindSlab(first), nullptr) << number;
    ASSERT_EQ(pool.Grow().slab, number);
    const Slab* slab = pool.FindSlab(first);
    ASSERT_EQ(slab, &pool.SlabOf(first)) << number;
    ASSERT_EQ(slab, pool.FindSlab(first + kTasksPerSlab - 1)) << number;
    ASSERT_TRUE(seen.insert(slab).second) << number;
  }
  EXPECT_EQ(pool.FindSlab(static_cast<uint32_t>(kIndexMask)), nullptr);
}

}  // namespace
}  // namespace timer_thread::internal
