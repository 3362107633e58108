// The range and line analyses, against evaluation of seeded random expressions.

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "core/ir/analysis/flow.h"
#include "core/ir/evaluate.h"
#include "core/ir/graph.h"

namespace tilepool {
namespace {

constexpr int kLanes = 4;
constexpr int64_t kRows = 3;
constexpr int64_t kColumns = 16;

Graph RowsAndColumns() {
  return {{{.label = Axis("i"), .extent = kRows}, {.label = Axis("j"), .extent = kColumns}},
          Dtype::kF32};
}

// Some twenty nodes over both axes and constants that sit near every edge.
Graph RandomGraph(unsigned seed) {
  constexpr auto kConstants =
      std::to_array<int64_t>({0, 1, -1, 2, 3, -5, 4, 8, 12, 63, 64, int64_t{1} << 31,
                              int64_t{1} << 62, Range().low, Range().high});
  constexpr std::array kOps = {
      Op::kAdd,    Op::kAdd,       Op::kSubtract, Op::kMultiply,  Op::kMultiply,   Op::kFloorDivide,
      Op::kModulo, Op::kMinimum,   Op::kMaximum,  Op::kAnd,       Op::kOr,         Op::kXor,
      Op::kNegate, Op::kAbs,       Op::kNot,      Op::kShiftLeft, Op::kShiftRight, Op::kLess,
      Op::kEqual,  Op::kLessEqual, Op::kNotEqual, Op::kCast,      Op::kSelect};
  std::mt19937 random(seed);
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  Graph graph = RowsAndColumns();
  std::vector<NodeId> made = {graph.Coordinate(0), graph.Coordinate(1), graph.Coordinate(1)};
  for (int i = 0; i < 12; ++i) {
    const Op op = pick(kOps);
    Operands operands = {pick(made),
                         random() % 2 == 0 ? pick(made) : graph.Integer(pick(kConstants))};
    if (random() % 4 == 0) std::swap(operands[0], operands[1]);
    if (op == Op::kNegate || op == Op::kAbs || op == Op::kNot) operands.pop_back();
    if (op == Op::kSelect) operands.insert(operands.begin(), graph.Cast(pick(made), Dtype::kBool));
    const NodeId node = op == Op::kCast
                            ? graph.Cast(operands[0], pick(std::array{Dtype::kI4, Dtype::kU8}))
                            : graph.Make(op, operands);
    made.push_back(graph.Promote(node, Kind::kInteger));
  }
  return graph;
}

// The axes become scalars, of which nothing is known, so that no analysis has a part in this.
class Evaluator {
 public:
  explicit Evaluator(const Graph& graph) {
    std::vector<NodeId> all(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) all[id] = id;
    copies_ = Graph::Rewrite(graph, all, [&](NodeId, Node node) {
      if (node.op == Op::kAxis) node.op = Op::kScalar;
      if (node.op == Op::kConstant) node.op = Op::kSize;
      return copy_.Make(std::move(node));
    });
  }

  [[nodiscard]] int64_t At(NodeId id, int64_t i, int64_t j) const {
    return EvaluateInteger(copy_, copies_[id], {{.value = Scalar(i)}, {.value = Scalar(j)}});
  }

 private:
  Graph copy_;
  std::vector<NodeId> copies_;
};

TEST(Analyses, HoldAtEveryPoint) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    const Graph graph = RandomGraph(seed);
    const Evaluator evaluator(graph);
    const std::vector<Flow> flows = FlowsAlong(graph, 1, kLanes);
    for (int point = 0; point < graph.size() * kRows * kColumns; ++point) {
      const auto id = static_cast<NodeId>(point / (kRows * kColumns));
      const int64_t i = point / kColumns % kRows;
      const int64_t j = point % kColumns;
      const int64_t value = evaluator.At(id, i, j);
      ASSERT_TRUE((Range{value, value}.Within(graph[id].range)))
          << "seed " << seed << ", node " << id;
      if (flows[id].form == Flow::Form::kVaried) continue;
      const uint64_t first = evaluator.At(id, i, j - (j % kLanes));
      ASSERT_EQ(value, first + (static_cast<uint64_t>(flows[id].step) * (j % kLanes)))
          << "seed " << seed << ", node " << id;
    }
  }
}

TEST(Analyses, AreTightForBlocksAndWindows) {
  Graph graph = RowsAndColumns();
  const NodeId j = graph.Coordinate(1);
  const NodeId block = graph.Make(Op::kFloorDivide, {j, graph.Integer(8)});
  const NodeId within = graph.Make(Op::kModulo, {j, graph.Integer(8)});
  const NodeId window = graph.Make(
      Op::kSubtract, {graph.Make(Op::kMultiply, {j, graph.Integer(2)}), graph.Coordinate(0)});
  EXPECT_EQ(graph[block].range, (Range{0, 1}));
  EXPECT_EQ(graph[window].range, (Range{-2, 30}));
  EXPECT_EQ(graph[block].axes, Only(1));
  EXPECT_TRUE(FlowsAlong(graph, 1, kLanes)[block].IsUniform());
  EXPECT_TRUE(FlowsAlong(graph, 1, kLanes)[within].IsContiguous());
  EXPECT_FALSE(FlowsAlong(graph, 1, 16)[block].IsUniform());
  EXPECT_FALSE(FlowsAlong(graph, 1)[within].IsContiguous());
  EXPECT_EQ(FlowsAlong(graph, 1)[window].step, 2);
}

}  // namespace
}  // namespace tilepool
