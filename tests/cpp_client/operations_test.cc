#include "client/cpp/operations.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <set>
#include <variant>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cpp_client/fixture.h"

namespace tilepool::client {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::Lt;

using OperationsTest = ClientTest;

auto IsNear(const std::vector<float>& values) {
  return testing::Pointwise(testing::FloatNear(1e-5), values);
}

TEST_F(OperationsTest, Recipes) {
  EXPECT_THAT(Elements(Zeros(pool(), {}).value()), ElementsAre(0));
  EXPECT_THAT(Elements<int32_t>(Arange(pool(), {2, 2}, Dtype::kI32).value()),
              ElementsAre(0, 1, 2, 3));
  const std::vector<float> drawn = Elements(Uniform(pool(), {100}, 7, 2, 3).value());
  EXPECT_THAT(drawn, Each(AllOf(Ge(2), Lt(3))));
  EXPECT_NE(drawn, Elements(Uniform(pool(), {100}, 8, 2, 3).value()));
  EXPECT_TRUE(IsInvalid(Zeros(pool(), {-1}), "-1"));
}

TEST_F(OperationsTest, UniformFloatsStayInRangeOnceRounded) {
  for (const Dtype dtype : {Dtype::kF32, Dtype::kF16, Dtype::kBf16, Dtype::kF8e4m3, Dtype::kF8e5m2,
                            Dtype::kF8e8m0, Dtype::kF4e2m1}) {
    const Tensor drawn = Uniform(pool(), {20'000}, 3, 0.51, 4, dtype).value();
    const std::vector<float> values = Elements(pool().Run("y[i]: f32 = x[i]", {{"x", drawn}}));
    EXPECT_THAT(values, Each(AllOf(Ge(0.51), Lt(4)))) << Name(dtype);
    EXPECT_LE(std::ranges::min(values), 1) << Name(dtype);
    EXPECT_GE(std::ranges::max(values), 2) << Name(dtype);
  }
  EXPECT_TRUE(IsInvalid(Uniform(pool(), {1}, 0, 4.5, 5.5, Dtype::kF4e2m1), "no value"));
  EXPECT_TRUE(IsInvalid(Uniform(pool(), {1}, 0, 0, NAN), "finite"));
}

TEST_F(OperationsTest, UniformGivesEveryIntegerOfAWideType) {
  const auto distinct = [&](Bound low, Bound high) {
    const auto values =
        Elements<int64_t>(Uniform(pool(), {500}, 1, low, high, Dtype::kI64).value());
    return std::set(values.begin(), values.end());
  };
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  EXPECT_THAT(distinct(kLargest - 2, 0x1p63), ElementsAre(kLargest - 2, kLargest - 1, kLargest));
  EXPECT_THAT(distinct(-1.5, 1.5), ElementsAre(-1, 0, 1));
  const std::set<int64_t> any = distinct(-0x1p63, 0x1p63);
  EXPECT_LT(*any.begin(), -kLargest / 2);
  EXPECT_GT(*any.rbegin(), kLargest / 2);
  EXPECT_NEAR(std::ranges::count_if(any, [](int64_t value) { return value % 2 != 0; }), 250, 50);
  EXPECT_TRUE(IsInvalid(Uniform(pool(), {1}, 0, 0, 257, Dtype::kU8), "[0, 256)"));
}

TEST_F(OperationsTest, MatmulBroadcastsAndTakesVectors) {
  const auto product = Matmul(pool(), Counting({2, 1, 2}), Counting({2, 2}), {.keep = true});
  EXPECT_THAT(std::get<Tensor>(product.value()).shape(), ElementsAre(2, 1, 2));
  EXPECT_THAT(Elements(product), ElementsAre(2, 3, 6, 11));
  EXPECT_THAT(Elements(Matmul(pool(), Counting({3}), Counting({3}))), ElementsAre(5));
}

TEST_F(OperationsTest, MatmulPromotesAsNumPyDoes) {
  EXPECT_THAT(Elements<int16_t>(Matmul(pool(), Counting<int8_t>({3}), Counting<uint8_t>({3}))),
              ElementsAre(5));
  EXPECT_THAT(Elements<double>(Matmul(pool(), Counting<int32_t>({3}), Counting({3}))),
              ElementsAre(5));
}

TEST_F(OperationsTest, MatmulRefusesShapesThatDoNotFit) {
  EXPECT_TRUE(IsInvalid(Matmul(pool(), Counting({2, 1}), Counting({3, 2})), "1 and 3"));
  EXPECT_TRUE(IsInvalid(Matmul(pool(), Counting({}), Counting({1})), "one dimension"));
  EXPECT_TRUE(IsInvalid(Matmul(pool(), Counting({2, 1, 1}), Counting({3, 1, 1})), "broadcast"));
}

TEST_F(OperationsTest, Einsum) {
  EXPECT_THAT(Elements(Einsum(pool(), "ba", {Counting({2, 2})})), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(Elements(Einsum(pool(), "...ii", {Counting({2, 2, 2})})), ElementsAre(3, 11));
  EXPECT_THAT(Elements(Einsum(pool(), "i..., i -> ...", {Counting({2, 2}), Counting({2})})),
              ElementsAre(2, 3));
}

TEST_F(OperationsTest, EinsumTakesAnyLettersAndSublists) {
  const Array x = Counting({2, 2});
  EXPECT_THAT(Elements(Einsum(pool(), "βα", {x})), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(Elements(Einsum(pool(), "À1,1->À", {x, Counting({2})})), ElementsAre(1, 3));
  EXPECT_THAT(Elements(EinsumOfSublists(pool(), {{x, {10, 9}}})), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(Elements(EinsumOfSublists(pool(), {{x, {kEllipsis, 0}}}, Sublist{kEllipsis})),
              ElementsAre(1, 5));
  EXPECT_TRUE(IsInvalid(EinsumOfSublists(pool(), {{x, {0, 1}}}, Sublist{7}), "7 is in no operand"));
  EXPECT_TRUE(IsInvalid(EinsumOfSublists(pool(), {{x, {0, -2}}}), "from 0"));
  EXPECT_TRUE(IsInvalid(EinsumOfSublists(pool(), {}), "needs an operand"));
}

TEST_F(OperationsTest, EinsumRefusesBadSubscripts) {
  const Array x = Counting({1, 3});
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "ij,jk", {x}), "2 operands"));
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "i", {x}), "does not fit"));
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "i.", {x}), "letters"));
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "ii", {x}), "both 1 and 3"));
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "ij->ii", {x}), "repeats"));
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "ij->k", {x}), "no operand"));
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "i...->i", {x}), "needs '...'"));
}

TEST_F(OperationsTest, Softmax) {
  const Array x = Floats({2, 2}, {0, 5, std::log(3.0F), 5});
  EXPECT_THAT(Elements(Softmax(pool(), x, -2)), IsNear({0.25, 0.5, 0.75, 0.5}));
  EXPECT_TRUE(IsInvalid(Softmax(pool(), x, 2), "out of bounds"));
}

TEST_F(OperationsTest, Conv) {
  const Array w = Floats({1, 1, 2}, {1, 10});
  EXPECT_THAT(Elements(Conv(pool(), Counting({1, 1, 4}), w,
                            {.bias = Floats({1}, {100}), .stride = {2}, .padding = {1}})),
              ElementsAre(100, 121, 103));
  EXPECT_THAT(Elements(Conv(pool(), Counting({1, 3}), w, {.same = true})), ElementsAre(10, 21, 2));
  EXPECT_THAT(Elements(Conv(pool(), Counting({2, 1, 3}), Floats({2, 1, 1, 2}, {1, 1, 1, -1}),
                            {.dilation = {1, 2}, .groups = 2})),
              ElementsAre(2, -2));
}

TEST_F(OperationsTest, ConvRefusesWhatPyTorchDoes) {
  const Array x = Counting({1, 2, 4});
  const Array w = Counting({2, 2, 3});
  EXPECT_TRUE(IsInvalid(Conv(pool(), x, Counting({2, 2})), "window dimensions"));
  EXPECT_TRUE(IsInvalid(Conv(pool(), x, w, {.stride = {0}}), "stride"));
  EXPECT_TRUE(IsInvalid(Conv(pool(), x, w, {.stride = {2}, .same = true}), "stride of 1"));
  EXPECT_TRUE(IsInvalid(Conv(pool(), x, w, {.dilation = {2}}), "larger"));
  EXPECT_TRUE(IsInvalid(Conv(pool(), x, w, {.groups = 2}), "channels"));
  EXPECT_TRUE(IsInvalid(Conv(pool(), x, w, {.bias = Counting({1})}), "bias"));
}

// With queries of 0, each row is the mean of the values that it may see.
TEST_F(OperationsTest, Attention) {
  const Array q = Floats({4, 2, 1}, std::vector<float>(8));
  const Array kv = Counting({2, 3, 1});
  EXPECT_THAT(Elements(Attention(pool(), q, kv, kv, {.causal = true})),
              IsNear({0.5, 1, 0.5, 1, 3.5, 4, 3.5, 4}));
  EXPECT_THAT(Elements(Attention(pool(), q, kv, kv, {.mask = Floats({3}, {-INFINITY, 0, 0})})),
              IsNear({1.5, 1.5, 1.5, 1.5, 4.5, 4.5, 4.5, 4.5}));
  EXPECT_TRUE(IsInvalid(Attention(pool(), q, kv, kv, {.mask = Counting({2})}), "mask [2]"));
  EXPECT_TRUE(IsInvalid(Attention(pool(), Counting({3, 2, 1}), kv, kv), "evenly"));
}

}  // namespace
}  // namespace tilepool::client
