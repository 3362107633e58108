#include "client/cpp/operations.h"

#include <cmath>
#include <cstdint>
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

TEST_F(OperationsTest, EinsumRefusesBadSubscripts) {
  const Array x = Counting({1, 3});
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "ij,jk", {x}), "2 operands"));
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "i", {x}), "does not fit"));
  EXPECT_TRUE(IsInvalid(Einsum(pool(), "i1", {x}), "letters"));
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
