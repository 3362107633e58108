#include "server/tensors/tensor.h"

#include <limits>

#include "server/testing/test_pool.h"

namespace tilepool {
namespace {

using TensorTest = PoolTest;

constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

TEST_F(TensorTest, AViewKeepsItsBytesAliveAndCounted) {
  Tensor view = MakeView(Put(Dtype::kU8, {4}, "abcd"), {.shape = {2}, .offset = 1}).value();
  EXPECT_EQ(Read(view), "bc");
  EXPECT_EQ(memory_used(), 4);
  view = Tensor();
  EXPECT_EQ(memory_used(), 0);
}

TEST_F(TensorTest, PaddingAndSpareBitsAreZero) {
  Put(Dtype::kU8, {16}, std::string(16, '\xFF'));  // Leaves old bytes for the next allocations.
  const Tensor tiled = Put(Dtype::kU8, {1, 3}, "abc", {{2, 4}});
  EXPECT_EQ(Read(MakeView(tiled, {.shape = {8}}).value()), std::string("abc\0\0\0\0\0", 8));
  const Tensor packed = Put(Dtype::kU4, {3}, "\x21\xF3");
  EXPECT_EQ(Read(MakeView(packed, {.shape = {2}, .dtype = Dtype::kU8}).value()), "\x21\x03");
}

TEST_F(TensorTest, AViewOfAViewCountsFromItsFirstElementAndStaysInsideIt) {
  const Tensor whole = Put(Dtype::kU8, {8}, "abcdefgh");
  const Tensor reversed = MakeView(whole, {.shape = {4}, .strides = {-1}, .offset = 5}).value();
  EXPECT_EQ(Read(reversed), "fedc");
  EXPECT_EQ(Read(MakeView(reversed, {.shape = {4}, .offset = -3}).value()), "cdef");
  EXPECT_THAT(MakeView(reversed, {.shape = {2}}), IsInvalid("outside the tensor"));
  EXPECT_THAT(MakeView(reversed, {.shape = {1}, .offset = -4}), IsInvalid("outside the tensor"));
}

TEST_F(TensorTest, AViewOutsideItsTensorIsRefusedWithoutOverflow) {
  const Tensor base = Make(Dtype::kF32, {6});
  for (const ViewDescription& view : std::vector<ViewDescription>{
           {.shape = {7}},
           {.shape = {4}, .dtype = Dtype::kF64},
           {.shape = {49}, .dtype = Dtype::kU4},
           {.shape = {0}, .offset = 7},
           {.shape = {1}, .offset = kHighest},
           {.shape = {1}, .offset = kLowest},
           {.shape = {2}, .strides = {-1}},
           {.shape = {3}, .strides = {kHighest}},
           {.shape = {3}, .strides = {kLowest}},
           {.shape = {kHighest, kHighest}},
           {.shape = {2, 3}, .tiles = {{2, 2}}},
           {.shape = {-1}},
           {.shape = {2}, .strides = {1}, .tiles = {{2}}},
       }) {
    EXPECT_THAT(MakeView(base, view), IsInvalid("")) << testing::PrintToString(view.shape);
  }
  EXPECT_OK(MakeView(base, {.shape = {48}, .dtype = Dtype::kU4}));
  EXPECT_OK(MakeView(base, {.shape = {0}, .offset = 6}));
}

TEST_F(TensorTest, AMisalignedViewIsRefused) {
  const Tensor odd = MakeView(Make(Dtype::kU8, {16}), {.shape = {8}, .offset = 2}).value();
  EXPECT_THAT(MakeView(odd, {.shape = {1}, .dtype = Dtype::kF32}), IsInvalid("not aligned"));
  EXPECT_OK(MakeView(odd, {.shape = {4}, .dtype = Dtype::kF16}));
}

TEST_F(TensorTest, AViewThatOverlapsItselfIsReadOnlyAndSoAreItsViews) {
  const Tensor base = Make(Dtype::kF32, {6});
  const Tensor windows = MakeView(base, {.shape = {4, 3}, .strides = {1, 1}}).value();
  EXPECT_TRUE(windows.read_only);
  EXPECT_TRUE(MakeView(windows, {.shape = {2}}).value().read_only);
  EXPECT_FALSE(MakeView(base, {.shape = {3, 2}, .strides = {1, 3}}).value().read_only);
}

}  // namespace
}  // namespace tilepool
