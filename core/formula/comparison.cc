#include "core/formula/comparison.h"

#include <optional>

#include "core/ir/scalar.h"

namespace tilepool {
namespace {

bool ConvertsExactly(const Graph& graph, NodeId integer) {
  if (const std::optional<int64_t> constant = graph.ConstantInteger(integer)) {
    return static_cast<__int128>(RoundTo(graph.real(), static_cast<double>(*constant))) ==
           *constant;
  }
  const int64_t limit = int64_t{1} << (graph.real() == Dtype::kF64 ? 53 : 24);
  return graph[integer].range.Within({.low = -limit, .high = limit});
}

// `t < 2.5` is `t <= 2`. For a scalar input, the server works out that limit at each launch.
NodeId RelateToNumber(Graph& graph, NodeId integer, Relation relation, NodeId number) {
  NodeId exists = 0;
  NodeId limit = 0;
  if (graph[number].op == Op::kConstant) {
    const std::optional<int64_t> value = LimitOf(relation, graph[number].real());
    exists = graph.Condition(value.has_value());
    limit = graph.Integer(value.value_or(0));
  } else {
    const bool negates = graph[number].op == Op::kNegate;
    const int input = graph[negates ? graph[number].operands[0] : number].index;
    const auto read = [&](Kind kind) {
      return graph.Make(
          {.op = Op::kScalar, .kind = kind, .index = input, .bits = UseAsLimit(relation, negates)});
    };
    exists = read(Kind::kBool);
    limit = read(Kind::kInteger);
  }
  const NodeId within =
      graph.Make(Op::kLessEqual, relation <= Relation::kAtMost ? Operands{integer, limit}
                                                               : Operands{limit, integer});
  return graph.Make(Op::kAnd, {exists, within});
}

// Rounding keeps order, so the rounded integer decides unless it equals `real`. Then the direction
// in which it was rounded does.
NodeId RelateToComputed(Graph& graph, NodeId integer, Relation relation, NodeId real) {
  const NodeId rounded = graph.Promote(integer, Kind::kFloat);
  const NodeId back = graph.Cast(rounded, Dtype::kI64);
  const NodeId saturated = graph.Make(Op::kLessEqual, {graph.Float(0x1p63), rounded});
  const NodeId rose = graph.Make(Op::kOr, {graph.Make(Op::kLess, {integer, back}), saturated});
  const NodeId fell = graph.Make(Op::kLess, {back, integer});

  const bool is_upper = relation <= Relation::kAtMost;
  const NodeId apart =
      graph.Make(Op::kLess, is_upper ? Operands{rounded, real} : Operands{real, rounded});
  const bool is_strict = relation == Relation::kBelow || relation == Relation::kAbove;
  const NodeId decides = is_upper == is_strict ? rose : fell;
  const NodeId on_tie = is_strict ? decides : graph.Make(Op::kNot, {decides});
  const NodeId tie = graph.Make(Op::kEqual, {rounded, real});
  return graph.Make(Op::kOr, {apart, graph.Make(Op::kAnd, {tie, on_tie})});
}

}  // namespace

bool IsGivenNumber(const Graph& graph, NodeId id) {
  if (graph[id].op == Op::kNegate) return graph[graph[id].operands[0]].op == Op::kScalar;
  return graph[id].op == Op::kConstant || graph[id].op == Op::kScalar;
}

NodeId CompareExactly(Graph& graph, Op op, NodeId left, NodeId right) {
  const bool integer_is_left = graph[left].kind == Kind::kInteger;
  const NodeId integer = integer_is_left ? left : right;
  const NodeId real = integer_is_left ? right : left;
  const bool is_given = IsGivenNumber(graph, real);
  if (!is_given && ConvertsExactly(graph, integer))
    return graph.Make(op, {graph.Promote(left, Kind::kFloat), graph.Promote(right, Kind::kFloat)});

  const auto relate = [&](Relation relation) {
    return (is_given ? RelateToNumber : RelateToComputed)(graph, integer, relation, real);
  };
  if (op == Op::kLess) return relate(integer_is_left ? Relation::kBelow : Relation::kAbove);
  if (op == Op::kLessEqual) return relate(integer_is_left ? Relation::kAtMost : Relation::kAtLeast);
  const NodeId equal =
      graph.Make(Op::kAnd, {relate(Relation::kAtMost), relate(Relation::kAtLeast)});
  return op == Op::kEqual ? equal : graph.Make(Op::kNot, {equal});
}

}  // namespace tilepool
