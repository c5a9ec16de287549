#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "bench/buckets/flags.h"
#include "bench/buckets/matrix.h"

namespace bench::buckets {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

std::string ErrorOf(const std::string& argument) {
  return std::string(ParseFlags({argument}, /*cpus=*/2).status().message());
}

Cell Costing(const std::vector<double>& cpu_ns) { return {cpu_ns, {0, 7, 9}}; }

// The default, 64 buckets, costs 100 ns in each of three rounds.
Matrix BesideDefault(const Cell& one_thread, const Cell& eight_threads) {
  const Cell usual = Costing({100, 100, 100});
  return {{{64, {{1, usual}, {8, usual}}}, {256, {{1, one_thread}, {8, eight_threads}}}}, 64};
}

TEST(BucketFlagsTest, ListsAreSortedAndThreadsFollowTheCpus) {
  const Flags flags = ParseFlags({"--buckets=1024,3,3,1"}, /*cpus=*/512).value();
  EXPECT_THAT(flags.buckets, ElementsAre(1, 3, 1024));
  EXPECT_THAT(flags.threads, ElementsAre(1, 512, 2048, 4096));
}

TEST(BucketFlagsTest, AnErrorNamesTheFault) {
  EXPECT_EQ(ErrorOf("--buckets=4,x"), "--buckets=4,x: 'x' is not a whole number from 1 to 1024");
  EXPECT_EQ(ErrorOf("--buckets=1025"),
            "--buckets=1025: '1025' is not a whole number from 1 to 1024");
  EXPECT_EQ(ErrorOf("--threads=0"), "--threads=0: '0' is not a whole number from 1 to 4096");
  EXPECT_EQ(ErrorOf("--threads=-1"), "--threads=-1: '-1' is not a whole number from 1 to 4096");
  EXPECT_EQ(ErrorOf("--threads=1,,2"), "--threads=1,,2: the list has an empty item");
  EXPECT_EQ(ErrorOf("--threads"), "--threads: it needs a value after '='");
  EXPECT_EQ(ErrorOf("--bucket=4"), "--bucket=4: there is no such flag");
}

TEST(BucketMatrixTest, ShowsMediansAndMarksTheDefault) {
  EXPECT_THAT(Format(BesideDefault(Costing({90, 500, 80}), Costing({60, 50, 40}))),
              testing::EndsWith("buckets                1 thread       8 threads\n"
                                "   64 (default)         100 (7)         100 (7)\n"
                                "  256                    90 (7)          50 (7)\n"));
}

TEST(BucketMatrixTest, AdvisesACountThatIsClearlyCheaper) {
  EXPECT_EQ(Advise(BesideDefault(Costing({100, 100, 100}), Costing({25, 25, 30}))),
            "Set num_buckets = 256: on this machine it cost 50% less than the default of 64.");
}

TEST(BucketMatrixTest, KeepsTheDefaultOtherwise) {
  const Cell slightly_cheaper = Costing({95, 95, 95});
  const Cell noisy = Costing({50, 50, 120});
  const auto keeps = StartsWith("Keep the default of 64 buckets");
  EXPECT_THAT(Advise(BesideDefault(slightly_cheaper, slightly_cheaper)), keeps);
  EXPECT_THAT(Advise(BesideDefault(noisy, noisy)), keeps);
  EXPECT_THAT(Advise(BesideDefault(Costing({50, 50, 50}), Costing({300, 300, 300}))), keeps);
}

}  // namespace
}  // namespace bench::buckets
