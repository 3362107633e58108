#include "core/passes/order/entries.h"

#include <cmath>

#include "core/ir/analysis/precision.h"

namespace tilepool {

KeyFormat::KeyFormat(const Graph& graph, const Node& order, bool sorts_most)
    : descends_(static_cast<Direction>(order.index) == Direction::kDescending) {
  const NodeId term = order.operands[0];
  if (graph[term].kind == Kind::kFloat) {
    float_type_ = graph.real();
    for (const Dtype narrow : {Dtype::kF16, Dtype::kBf16}) {
      if (sorts_most && IsExactIn(graph, term, narrow)) float_type_ = narrow;
    }
  } else if (const Range range = graph[term].range;
             range.Within(Range::Of(Dtype::kU32)) && !range.Within(Range::Of(Dtype::kI32))) {
    bias_ = LowestOf(Dtype::kI32);
  }
}

Expression KeyFormat::BitsOf(Graph& graph, NodeId value) const {
  return {graph, graph.Make({.op = Op::kEncode,
                             .dtype = float_type_.value_or(graph.real()),
                             .operands = {value}})};
}

Expression KeyFormat::IsNegative(Graph& graph, NodeId value) const {
  const Expression bits = BitsOf(graph, value);
  const Range range = graph[bits.id()].range;
  return range.low < 0 ? bits < 0 : bits >= (range.high / 2) + 1;
}

// A float's bits are a sign and a magnitude. As two's complement, both zeros are one key.
Expression KeyFormat::KeyOf(Graph& graph, NodeId value) const {
  NodeId key = 0;
  if (float_type_) {
    const auto all_ones =
        static_cast<int64_t>((uint64_t{1} << (tilepool::BitsOf(*float_type_) - 1)) - 1);
    const Expression magnitude = BitsOf(graph, value) & all_ones;
    const Expression is_nan(graph, graph.Make(Op::kNotEqual, {value, value}));
    key = is_nan.Select(all_ones, IsNegative(graph, value).Select(-magnitude, magnitude)).id();
  } else {
    key = (Expression(graph, value) + bias_).id();
  }
  return {graph, descends_ ? graph.Make(Op::kNot, {key}) : key};
}

Expression KeyFormat::TagOf(Graph& graph, NodeId value, int axis) const {
  const Expression twice = Expression(graph, graph.Coordinate(axis)) * 2;
  return float_type_ ? twice + IsNegative(graph, value).Select(1, 0) : twice;
}

NodeId KeyFormat::ValueOf(Graph& graph, Expression key, Expression tag) const {
  if (descends_) key = {graph, graph.Make(Op::kNot, {key.id()})};
  if (!float_type_)
    return (tag < 0).Select(descends_ ? Range().low : Range().high, key - bias_).id();
  const NodeId size = graph.Make({.op = Op::kDecode,
                                  .kind = Kind::kFloat,
                                  .dtype = *float_type_,
                                  .operands = {graph.Make(Op::kAbs, {key.id()})}});
  const Expression magnitude(graph, size);
  const Expression last(graph, graph.Float(descends_ ? -HUGE_VAL : HUGE_VAL));
  return (tag < 0).Select(last, (tag & 1).Equals(0).Select(magnitude, -magnitude)).id();
}

Entry Entry::InWord(Graph& graph, Expression word) {
  return {.key = word >> 32, .tag = {graph, graph.Cast(word.id(), Dtype::kI32)}};
}

Expression Entry::AsWord() const { return (key << 32) | (tag & HighestOf(Dtype::kU32)); }

}  // namespace tilepool
