#include "server/programs/tuning_store.h"

#include <gtest/gtest.h>

#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

using TuningStoreTest = PoolTest;

TEST_F(TuningStoreTest, KeepsEveryOptionOfAPartitioning) {
  const Level cubes{.edges = {{.axis = Axis("h // 3"), .size = 8}},
                    .across = {{.axis = Axis("k"), .size = 2}},
                    .swizzle = 4,
                    .reversed = {Axis("m")}};
  const Level walk{.takers = Takers::kWalk, .stages = 3, .delivery = Delivery::kTma, .fillers = 1};
  const Tuning tuning = {{"one", {}},
                         {"another", {.levels = {cubes, walk}, .grid = 5, .leaf = Leaf::kWgmma}}};
  TuningStore store("", "red", allotment().device());
  store.Store("y = 1", "small", tuning);
  EXPECT_EQ(store.Find("y = 1", "small"), tuning);
  EXPECT_EQ(store.Find("y = 1", "large"), Tuning());
}

}  // namespace
}  // namespace tilepool
