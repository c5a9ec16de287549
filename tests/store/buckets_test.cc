// Which bucket a thread uses. One thread plays all of them, by changing its hash.

#include "timer_thread/internal/store/buckets.h"

#include "gtest/gtest.h"

namespace timer_thread::internal {
namespace {

class BucketsTest : public testing::Test {
 protected:
  static constexpr uint32_t kCount = 4;

  ~BucketsTest() override { ThisThread().bucket_hash = hash_before_; }

  // Makes the caller a thread whose own bucket is at `place`.
  Bucket& Become(uint32_t place) {
    ThisThread().bucket_hash = HashFor(place, kCount);
    return buckets_.Own(ThisThread());
  }

  uint32_t PlaceAfterOneCall(uint32_t place) {
    Become(place);
    buckets_.LockOne().Unlock();
    return PlaceOf(ThisThread().bucket_hash, kCount);
  }

  // Locked by the thread at 0, which met a visitor in its own.
  Bucket& BorrowSecond() {
    Bucket* borrowed = nullptr;
    Become(0).TryVisit([&] { borrowed = &buckets_.LockOne(); });
    EXPECT_EQ(PlaceOf(ThisThread().bucket_hash, kCount), 0U);
    EXPECT_EQ(borrowed, &Become(1));
    return Become(1);
  }

  const uint32_t hash_before_ = ThisThread().bucket_hash;
  Pool pool_{/*first_generation=*/1, /*ranked=*/false};
  Depot depot_{pool_};
  Buckets buckets_{kCount, depot_};
};

TEST_F(BucketsTest, AThreadThatMeetsABorrowerKeepsItsBucket) {
  Bucket& borrowed = BorrowSecond();
  EXPECT_EQ(PlaceAfterOneCall(1), 1U);
  borrowed.Unlock();
}

TEST_F(BucketsTest, OnceTheBorrowerHasGoneAThreadThatMeetsAnotherMoves) {
  BorrowSecond().Unlock();
  Bucket& held = buckets_.LockOne();
  EXPECT_EQ(PlaceAfterOneCall(1), 2U);
  held.Unlock();
}

}  // namespace
}  // namespace timer_thread::internal
