#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/ir/analysis/affine.h"
#include "core/ir/evaluate.h"
#include "core/passes/rewrite/substitute.h"
#include "core/plan/planner.h"

namespace tilepool::rewrite {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

Input TensorInput(std::string name, const Sizes& shape, Dtype dtype = Dtype::kF32) {
  return {.name = std::move(name),
          .value = TensorType{.dtype = dtype, .layout = *Layout::Dense(shape)}};
}

// The axes of each kernel, in a plan whose partitioning has cubes along `cut`, if that is given.
std::vector<std::string> Axes(const std::string& text, std::vector<Input> inputs,
                              const std::string& cut = "") {
  Request request{.inputs = std::move(inputs)};
  if (!cut.empty()) request.cuts = {.levels = {{.edges = {{.axis = Axis(cut), .size = 1}}}}};
  History history;
  const Plan plan = MakePlan(*Formula::Parse(text), request, Target(), history).value();
  std::vector<std::string> axes;
  axes.reserve(plan.kernels.size());
  for (const ScheduledKernel& kernel : plan.kernels) {
    axes.push_back(absl::StrJoin(
        kernel.schedule().graph.axes(), ", ",
        [](std::string* all, const auto& axis) { absl::StrAppend(all, axis.label); }));
  }
  return axes;
}

TEST(Affine, DivisionsKeepTheirValues) {
  Graph graph({{.label = Axis("o"), .extent = 5}, {.label = Axis("i"), .extent = 4}}, Dtype::kF32);
  const Expression o(graph, graph.Coordinate(0));
  const Expression i(graph, graph.Coordinate(1));
  const auto at = [&](NodeId id, int point) {
    const std::vector<NodeId> values = {graph.Integer(point / 4), graph.Integer(point % 4)};
    return EvaluateInteger(graph, Substitute(graph, {id}, 0b11, values)[0], {});
  };
  const int64_t wrapping = int64_t{1} << 62;
  for (const Expression x : {(o * 4) + i, (o * 4) - i - 3, (o * -6) + (i * 2) + 7,
                             (o * i) + (o * 8), ((o * 4) + i) * 3, (o * wrapping) + i}) {
    for (const Op op : {Op::kFloorDivide, Op::kModulo, Op::kShiftRight, Op::kAnd}) {
      for (int right = -1; right <= 12; ++right) {
        const Node node{.op = op, .operands = {x.id(), graph.Integer(right)}};
        const NodeId plain = graph.Make(node);
        const NodeId simpler = MakeDividing(graph, node);
        for (int point = 0; point < 20; ++point) ASSERT_EQ(at(simpler, point), at(plain, point));
      }
    }
  }
  const auto divided = [&](Op op, int divisor) {
    return MakeDividing(graph,
                        {.op = op, .operands = {((o * 4) + i).id(), graph.Integer(divisor)}});
  };
  EXPECT_EQ(divided(Op::kFloorDivide, 4), o.id());
  EXPECT_EQ(divided(Op::kModulo, 4), i.id());
  EXPECT_EQ(divided(Op::kFloorDivide, 8), (o / 2).id());
}

TEST(NormaliseAxes, SplitsOnlyForReuse) {
  const std::vector<Input> inputs = {TensorInput("a", {256, 256}), TensorInput("s", {2, 2}),
                                     TensorInput("w", {64, 256, 8})};
  EXPECT_THAT(Axes("y[m, n] = sum(a[m, k] * w[m // 4, k, n], k)", inputs),
              ElementsAre("m // 4, m % 4, n, k"));
  EXPECT_THAT(Axes("y[m, n] = sum(a[m, k] * w[m * 8 // 32, k, n], k)", inputs),
              ElementsAre("m // 4, m % 4, n, k"));
  EXPECT_THAT(Axes("y[m, n] = sum(a[m, k] * a[n, k] * s[n // 128, k // 128], k)", inputs),
              ElementsAre("m, n, k"));
  EXPECT_THAT(Axes("y[m, n] = a[m, n] * s[m // 128, n // 128]", inputs), ElementsAre("m, n"));
}

TEST(NormaliseAxes, PadsNoSingleRowToATile) {
  const Formula formula = *Formula::Parse("y[m, n] = sum(a[m, k] * w[m // 16, k, n], k)");
  History history;
  const auto rank = [&](int64_t rows) {
    const Request request{
        .inputs = {TensorInput("a", {rows, 256}), TensorInput("w", {8, 256, 256})}};
    return MakePlan(formula, request, Target(), history).value().kernels.back().kernel().rank();
  };
  EXPECT_EQ(rank(100), 4);
  EXPECT_EQ(rank(2), 3);
}

TEST(NormaliseAxes, FollowsAStatedPartitioning) {
  const std::vector<Input> inputs = {TensorInput("a", {256, 256}), TensorInput("w", {64, 256, 8})};
  const std::string grouped = "y[m, n] = sum(a[m, k] * w[m // 4, k, n], k)";
  EXPECT_THAT(Axes(grouped, inputs, "m"), ElementsAre("m, n, k"));
  EXPECT_THAT(Axes(grouped, inputs, "n"), ElementsAre("m // 4, m % 4, n, k"));
  EXPECT_THAT(Axes("y[m] = sum(a[m, k] * a[m // 4, k], k)", inputs, "m % 4"),
              ElementsAre("m // 4, m % 4, k"));
}

TEST(GroupRoutedRows, LeavesFewRowsInPlace) {
  const auto axes = [](int64_t rows, const std::string& cut = "") {
    return Axes("y[t, n] = sum(x[t, k] * w[e[t], n, k], k)",
                {TensorInput("x", {rows, 512}), TensorInput("w", {8, 512, 512}),
                 TensorInput("e", {rows}, Dtype::kI32)},
                cut);
  };
  EXPECT_EQ(axes(256).back(), "tile of t, row of t, n, k");
  EXPECT_THAT(axes(8), ElementsAre("t, n, k"));
  EXPECT_THAT(axes(256, "t"), ElementsAre("t, n, k"));
  EXPECT_EQ(axes(8, "tile of t").back(), "tile of t, row of t, n, k");
}

TEST(GroupRoutedRows, LeavesOtherGathersAlone) {
  const std::vector<Input> inputs = {TensorInput("x", {512, 512}), TensorInput("w", {8, 512, 512}),
                                     TensorInput("e", {512}, Dtype::kI32)};
  EXPECT_THAT(Axes("y[t, n] = sum(x[e[t], k] * x[n, k], k)", inputs), SizeIs(1));
  EXPECT_THAT(Axes("y[t, m, n] = sum(x[m, k] * x[t, k] * w[e[t], n, k], k)", inputs), SizeIs(1));
}

TEST(GroupRoutedRows, LeavesAttentionAndIndicesAlone) {
  const std::vector<Input> inputs = {TensorInput("x", {512, 64}), TensorInput("w", {8, 512, 64}),
                                     TensorInput("q", {512, 64}, Dtype::kI8),
                                     TensorInput("c", {8, 512, 64}, Dtype::kI8),
                                     TensorInput("e", {512}, Dtype::kI32)};
  const auto is_grouped = Contains(StartsWith("tile of t"));
  EXPECT_THAT(Axes("y[t, j] = softmax(sum(x[t, d] * w[e[t], j, d], d), j)", inputs), is_grouped);
  EXPECT_THAT(
      Axes("y[t, f] = sum(softmax(sum(x[t, d] * w[e[t], j, d], d), j) * w[e[t], j, f], j)", inputs),
      Not(is_grouped));
  EXPECT_THAT(Axes("y[t, j] = e[sum(q[t, d] * c[e[t], j, d], d)]", inputs), Not(is_grouped));
}

TEST(SeparateFilters, TakesTheCheaperOrder) {
  const std::vector<Input> inputs = {TensorInput("x", {400, 400}), TensorInput("a", {9}),
                                     TensorInput("w", {9, 9})};
  EXPECT_THAT(Axes("y[p:98, q:98] = sum(a[r] * a[s] * x[4 * p + r, 4 * q + s], r, s)", inputs),
              ElementsAre("p, dimension 1 of x, r", "p, q, s"));
  EXPECT_THAT(
      Axes("y[p:580, q:580] = sum(a[r] * a[s] * x[p * 2 // 3 + r, q * 2 // 3 + s], r, s)", inputs),
      ElementsAre("dimension 0 of x, q, s", "p, q, r"));
  EXPECT_THAT(Axes("y[p:392, q:392] = sum(w[r, s] * x[p + r, q + s], r, s)", inputs), SizeIs(1));
  EXPECT_THAT(Axes("y[p:200, q:200] = sum(x[2 * p + r, 2 * q + s], r=2, s=2)", inputs), SizeIs(1));
}

TEST(Tabulate, NeedsAClearGain) {
  const auto rotary = [](int64_t tokens) {
    return Axes("y[t, h, d] = x[t, h, d] * cos(t * 10000 ** (-d / 64))",
                {TensorInput("x", {tokens, 16, 64})});
  };
  EXPECT_THAT(rotary(512), ElementsAre("t, d", "t, h, d"));
  EXPECT_THAT(rotary(1), SizeIs(1));
  const std::vector<Input> inputs = {TensorInput("x", {2048, 2048})};
  EXPECT_THAT(Axes("y[i, j] = x[i, j] * cos(j)", inputs), SizeIs(1));
  EXPECT_THAT(Axes("y[i, f:2048] = sum(x[i, t] * cos(f * t), t)", inputs), SizeIs(1));
}

}  // namespace
}  // namespace tilepool::rewrite
