#include "kernels/jit/lru_map.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tilepool {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pointee;

TEST(LruMapTest, DisplacesWhatWasUsedLongestAgo) {
  LruMap<int> map(2);
  EXPECT_THAT(map.Insert("a", 1), IsEmpty());
  EXPECT_THAT(map.Insert("b", 2), IsEmpty());
  EXPECT_THAT(map.Find("a"), Pointee(1));
  EXPECT_THAT(map.Insert("c", 3), ElementsAre(2));
  EXPECT_EQ(map.Find("b"), nullptr);
}

TEST(LruMapTest, AKeyIsReplaced) {
  LruMap<int> map(2);
  map.Insert("a", 1);
  EXPECT_THAT(map.Insert("a", 2), ElementsAre(1));
  EXPECT_THAT(map.Insert("b", 3), IsEmpty());
  EXPECT_THAT(map.Find("a"), Pointee(2));
}

TEST(LruMapTest, AnEntryHeavierThanTheCapacityStaysUntilTheNext) {
  LruMap<int> map(10);
  map.Insert("a", 1, 4);
  map.Insert("b", 2, 4);
  EXPECT_THAT(map.Insert("c", 3, 11), ElementsAre(1, 2));
  EXPECT_THAT(map.Insert("d", 4, 1), ElementsAre(3));
}

}  // namespace
}  // namespace tilepool
