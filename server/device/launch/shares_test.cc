#include "server/device/launch/shares.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <numeric>
#include <vector>

namespace tilepool {
namespace {

// The row-major numbers of the tiles, in the order in which one cube takes them.
std::vector<int64_t> OrderOf(int64_t down, int64_t across, int64_t strip, AxisSet reversed) {
  const Tiling tiling{
      .counts = {.tiles = down * across, .down = down, .across = across, .strip = strip},
      .axes = {{.size = down, .count = down}, {.size = across, .count = across}},
      .result_rank = 2,
      .reversed = reversed,
      .swizzles = true};
  std::vector<int64_t> order;
  while (const std::optional<Share> share = Shares(tiling, false).ShareOf(0, std::ssize(order)))
    order.push_back((share->box[0].begin * across) + share->box[1].begin);
  return order;
}

TEST(Shares, ASwizzleFinishesAStripBeforeTheNext) {
  EXPECT_THAT(OrderOf(2, 3, 2, 0), testing::ElementsAre(0, 1, 3, 4, 2, 5));
  EXPECT_THAT(OrderOf(2, 3, 2, Only(0)), testing::ElementsAre(3, 4, 0, 1, 5, 2));
}

TEST(Shares, EveryTileComesOnce) {
  std::vector<int64_t> all(21);
  std::iota(all.begin(), all.end(), 0);
  for (int64_t strip = 1; strip <= 7; ++strip)
    EXPECT_THAT(OrderOf(3, 7, strip, Only(1)), testing::UnorderedElementsAreArray(all));
}

}  // namespace
}  // namespace tilepool
