// The verbs that need no plan, compiled ahead of time for portable vectors. The tests of whole
// kernels run them for each instruction set.

#include <gtest/gtest.h>

#include <cmath>
#include <set>
#include <vector>

#include "core/tensor/dtype.h"
#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/order.h"

namespace tilepool::tile {
namespace {

// Floats of every exponent and both signs, with the mantissas that sit on and beside ties.
std::vector<f32> Samples() {
  std::vector<f32> samples;
  for (u32 high = 0; high < 1U << 16; ++high) {
    for (const u32 low : {0U, 1U, 0x1000U, 0x8000U, 0xFFFFU})
      samples.push_back(BitCast<f32>((high << 16) | low));
  }
  return samples;
}

template <typename Format>
void ExpectRoundsLike(Dtype dtype) {
  for (const f32 x : Samples()) {
    const f64 want = RoundTo(dtype, x);
    const f32 got = Through<Format>(Splat<f32>(x))[0];
    ASSERT_TRUE(std::isnan(want) ? std::isnan(got) : got == want)
        << NameOf(dtype) << " of " << x << " is " << got;
  }
}

TEST(Formats, RoundAsTheLanguageSays) {
  ExpectRoundsLike<F16>(Dtype::kF16);
  ExpectRoundsLike<Bf16>(Dtype::kBf16);
  ExpectRoundsLike<F8e4m3>(Dtype::kF8e4m3);
  ExpectRoundsLike<F8e5m2>(Dtype::kF8e5m2);
  ExpectRoundsLike<F8e8m0>(Dtype::kF8e8m0);
  ExpectRoundsLike<F4e2m1>(Dtype::kF4e2m1);
}

TEST(Tensor, PackedStoresLeaveTheirNeighboursAlone) {
  std::vector<u8> bytes(4, 0xFF);
  const Tensor<I4> tensor(reinterpret_cast<Argument>(bytes.data()));
  tensor.Store(1, Ramp<i32>(-2), FirstLanes(3));
  EXPECT_EQ(bytes, (std::vector<u8>{0xEF, 0x0F, 0xFF, 0xFF}));
  EXPECT_EQ(tensor.Load(1, AllLanes())[0], -2);
  EXPECT_EQ(tensor.Element(3), 0);
}

TEST(TileOrder, VisitsEveryTileOnce) {
  const std::vector<i64> counts = {2, 3, 1, 7};
  for (i64 swizzle = 0; swizzle < 9; ++swizzle) {
    const TileOrder order{
        .rank = 4, .counts = counts.data(), .reversed = 0b1001, .swizzle = swizzle};
    std::set<i64> visited;
    for (i64 number = 0; number < 42; ++number) {
      std::vector<i64> place(4);
      order.Locate(number, place.data());
      visited.insert((((place[0] * 3) + place[1] + place[2]) * 7) + place[3]);
    }
    EXPECT_EQ(visited.size(), 42);
    EXPECT_EQ(*visited.begin(), 0);
    EXPECT_EQ(*visited.rbegin(), 41);
  }
}

TEST(TileOrder, FinishesAStripBeforeTheNext) {
  const std::vector<i64> counts = {2, 3};
  const TileOrder order{.rank = 2, .counts = counts.data(), .swizzle = 2};
  std::vector<i64> visited;
  for (i64 number = 0; number < 6; ++number) {
    std::vector<i64> place(2);
    order.Locate(number, place.data());
    visited.push_back((place[0] * 3) + place[1]);
  }
  EXPECT_EQ(visited, (std::vector<i64>{0, 1, 3, 4, 2, 5}));
}

}  // namespace
}  // namespace tilepool::tile
