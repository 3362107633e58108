// The verbs that need no plan, compiled ahead of time for portable vectors. The tests of whole
// kernels run them for each instruction set.

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/tensor/dtype.h"
#include "kernels/tile/cpu/entry.h"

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

}  // namespace
}  // namespace tilepool::tile
