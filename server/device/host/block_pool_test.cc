#include "server/device/host/block_pool.h"

#include "gtest/gtest.h"

namespace tilepool {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

BlockPool::Block Take(BlockPool& pool, size_t mebibytes) {
  return pool.Take(mebibytes * kMebibyte).value_or(BlockPool::Block());
}

TEST(BlockPoolTest, ABlockOfAboutTheSameSizeIsReused) {
  BlockPool pool(std::chrono::hours(1));
  const BlockPool::Block first = Take(pool, 300);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first.data()) % BlockPool::kHugePageBytes, 0);
  first.back() = std::byte{7};
  pool.GiveBack(first);
  const BlockPool::Block second = Take(pool, 299);
  EXPECT_EQ(second.data(), first.data());
  EXPECT_EQ(second.back(), std::byte{7});
  pool.GiveBack(second);
}

TEST(BlockPoolTest, ABlockUnderAHugePageIsReusedToo) {
  BlockPool pool(std::chrono::hours(1));
  const BlockPool::Block first = Take(pool, 1);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first.data()) % BlockPool::kAlignment, 0);
  pool.GiveBack(first);
  EXPECT_EQ(pool.kept_bytes(), kMebibyte);
  const BlockPool::Block second = Take(pool, 1);
  EXPECT_EQ(second.data(), first.data());
  pool.GiveBack(second);
}

TEST(BlockPoolTest, KeptBlocksMakeWayForANewPeak) {
  BlockPool pool(std::chrono::hours(1));
  pool.GiveBack(Take(pool, 100));
  const BlockPool::Block larger = Take(pool, 200);
  EXPECT_EQ(pool.kept_bytes(), 0);
  pool.GiveBack(larger);
}

TEST(BlockPoolTest, SmallBlocksOfDifferentSizesAreKeptSideBySide) {
  BlockPool pool(std::chrono::hours(1));
  for (const size_t mebibytes : {4, 8, 4, 8}) pool.GiveBack(Take(pool, mebibytes));
  EXPECT_EQ(pool.kept_bytes(), 12 * kMebibyte);
}

TEST(BlockPoolTest, AnUnusedBlockExpires) {
  BlockPool pool(std::chrono::milliseconds(1));
  for (int round = 0; round < 2; ++round) {
    const BlockPool::Block block = Take(pool, 4);
    ASSERT_FALSE(block.empty());
    pool.GiveBack(block);
    while (pool.kept_bytes() > 0) std::this_thread::yield();
  }
}

}  // namespace
}  // namespace tilepool
