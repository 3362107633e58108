#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>
#include <vector>

#include "core/arithmetic.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

namespace tilepool {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Dtype, NamesRoundTrip) {
  for (int i = 0; i <= static_cast<int>(Dtype::kBool); ++i) {
    EXPECT_EQ(DtypeNamed(NameOf(static_cast<Dtype>(i))), static_cast<Dtype>(i));
  }
  EXPECT_EQ(DtypeNamed("u64"), std::nullopt);
}

TEST(Dtype, CountsPackedBytesAndSaturates) {
  EXPECT_EQ(BytesOf(Dtype::kI2, 5), 2);
  EXPECT_EQ(BytesOf(Dtype::kF4e2m1, 6), 3);
  EXPECT_EQ(BytesOf(Dtype::kF64, int64_t{1} << 61), kTooMany);
  EXPECT_EQ(LowestOf(Dtype::kI4), -8);
  EXPECT_EQ(HighestOf(Dtype::kU32), 4294967295);
}

TEST(Dtype, RoundsToNearestEven) {
  EXPECT_EQ(RoundTo(Dtype::kBf16, 257), 256);
  EXPECT_EQ(RoundTo(Dtype::kBf16, 259), 260);
  EXPECT_EQ(RoundTo(Dtype::kF16, 65520), HUGE_VAL);
  EXPECT_EQ(RoundTo(Dtype::kF16, 0x1.8p-24), 0x1p-23);
  EXPECT_EQ(RoundTo(Dtype::kF8e4m3, -HUGE_VAL), -448);
  EXPECT_EQ(RoundTo(Dtype::kF4e2m1, std::nan("")), 0);
  EXPECT_EQ(RoundTo(Dtype::kF8e8m0, -7.9), 4);
}

TEST(Layout, NestedTilesAreZOrder) {
  const Layout layout = *Layout::Tiled({8, 8}, {{4, 4}, {2, 2}});
  std::vector<int64_t> row(8);
  for (int j = 0; j < 8; ++j) row[j] = layout.PositionOf({0, j});
  EXPECT_THAT(row, ElementsAre(0, 1, 4, 5, 16, 17, 20, 21));
}

TEST(Layout, OverhangingTilesPadAndNeverCollide) {
  const Layout layout = *Layout::Tiled({7, 10}, {{6, 4}, {3, 2}}, 5);
  std::set<int64_t> positions;
  for (int i = 0; i < 70; ++i) positions.insert(layout.PositionOf({i / 10, i % 10}));
  EXPECT_EQ(positions.size(), 70);
  EXPECT_EQ(*positions.begin(), 5);
  EXPECT_EQ(layout.span().end, 5 + (12 * 12));
  EXPECT_LT(*positions.rbegin(), layout.span().end);
}

TEST(Layout, NegativeStridesReachBackwards) {
  const Layout layout = *Layout::Strided({3, 4}, {-10, 2}, 20);
  EXPECT_EQ(layout.span().begin, 0);
  EXPECT_EQ(layout.span().end, 27);
  EXPECT_FALSE(layout.MayOverlapItself());
  EXPECT_FALSE(layout.IsDense());
}

TEST(Layout, KnowsOverlapAndDensity) {
  EXPECT_TRUE(Layout::Strided({3, 4}, {0, 1})->MayOverlapItself());
  EXPECT_TRUE(Layout::Strided({3, 4}, {3, 1})->MayOverlapItself());
  EXPECT_TRUE(Layout::Strided({3, 1, 4}, {4, 99, 1})->IsDense());
}

TEST(Layout, RefusesWhatIsMalformedOrCouldOverflow) {
  EXPECT_THAT(Layout::Dense({2, -1}).status().message(), HasSubstr("negative"));
  EXPECT_THAT(Layout::Dense(Sizes(17, 1)).status().message(), HasSubstr("16"));
  EXPECT_THAT(Layout::Tiled({8, 8}, {{4, 4}, {3, 2}}).status().message(), HasSubstr("divide"));
  EXPECT_THAT(Layout::Tiled({8, 8}, {{4}}).status().message(), HasSubstr("2 dimensions"));
  EXPECT_FALSE(Layout::Strided({3}, {-kTooMany - 1}).ok());
  EXPECT_TRUE(
      absl::IsResourceExhausted(Layout::Dense({int64_t{1} << 32, int64_t{1} << 32}).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(Layout::Tiled({2, 2}, {{kTooMany, kTooMany}}).status()));
}

}  // namespace
}  // namespace tilepool
