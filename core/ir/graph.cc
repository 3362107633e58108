#include "core/ir/graph.h"

#include <algorithm>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/flat_hash_set.h"
#include "core/ir/limits.h"
#include "core/ir/range.h"
#include "core/tensor/layout.h"

namespace tilepool {

bool GraphAxis::is_unbounded() const {
  constexpr int64_t kLargestSmall = 64;
  return variation == Variation::kOpen || (is_dynamic() && extent > kLargestSmall);
}

int64_t GraphAxis::typical() const {
  constexpr int64_t kLarge = 3072;  // Every register block divides it.
  if (variation == Variation::kStatic) return extent;
  if (is_unbounded()) return kLarge;
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(extent)));
}

double Graph::TypicalVolume(AxisSet axes) const {
  double volume = 1;
  for (const int axis : Members(axes)) volume *= static_cast<double>(axes_[axis].typical());
  return volume;
}

double Graph::Volume(AxisSet axes) const {
  double volume = 1;
  for (const int axis : Members(axes)) volume *= static_cast<double>(axes_[axis].extent);
  return volume;
}

AxisSet Graph::Varying(AxisSet axes) const {
  for (const int axis : Members(axes)) {
    if (!axes_[axis].is_dynamic() && axes_[axis].extent == 1) axes &= ~Only(axis);
  }
  return axes;
}

std::optional<int> Graph::AddAxisLike(GraphAxis axis) {
  while (std::ranges::count(axes_, axis.label, &GraphAxis::label) > 0)
    axis.label = Axis(axis.label.name() + "'");
  return AddAxis(std::move(axis));
}

std::optional<int> Graph::AddAxis(GraphAxis axis) {
  if (std::cmp_greater_equal(axes_.size(), kMostAxes)) return std::nullopt;
  axes_.push_back(std::move(axis));
  return static_cast<int>(axes_.size()) - 1;
}

NodeId Graph::Make(Node node) {
  Analyse(node);
  if (const std::optional<NodeId> simpler = Simplify(node)) return *simpler;
  const auto [entry, is_new] = ids_.try_emplace(
      {node.op, node.kind, node.dtype, node.index, node.bits, node.over, node.role, node.operands},
      size());
  if (is_new) nodes_.push_back(std::move(node));
  return entry->second;
}

NodeId Graph::Make(Op op, Operands operands) {
  Kind kind = nodes_[operands.back()].kind;
  if (op >= Op::kLess && op <= Op::kNotEqual) kind = Kind::kBool;
  if (op == Op::kToInteger) kind = Kind::kInteger;
  if (op == Op::kToFloat || op == Op::kRandom) kind = Kind::kFloat;
  return Make({.op = op, .kind = kind, .operands = std::move(operands)});
}

void Graph::Analyse(Node& node) const {
  node.axes = 0;
  node.dynamic = node.op == Op::kSize || node.op == Op::kBlockStart;
  node.reads = node.IsRead() || node.IsLoad() || node.op == Op::kSubtotal;
  node.reduces = node.over != 0;
  for (const NodeId id : node.operands) {
    const Node& operand = nodes_[id];
    node.axes |= operand.axes;
    node.dynamic |= operand.dynamic;
    node.reads |= operand.reads;
    node.reduces |= operand.reduces;
  }
  for (const int axis : Members(node.op == Op::kAxis ? Only(node.index) : node.over)) {
    // An empty axis must not fold away: it is what keeps the reads along it from happening.
    node.dynamic |= axes_[axis].is_dynamic() || axes_[axis].extent == 0;
  }
  if (node.op == Op::kAxis) node.axes = Only(node.index);
  if (node.op == Op::kSubtotal) node.axes = static_cast<AxisSet>(node.bits);
  node.axes &= ~node.over;
  if (node.op == Op::kSoftmax || node.op == Op::kScan) node.axes |= node.over;
  if (node.IsOrder()) node.axes |= nodes_[node.operands.back()].axes;
  node.range = RangeOf(*this, node);
}

std::optional<NodeId> Graph::Simplify(const Node& node) {
  if (node.op == Op::kConstant) return std::nullopt;
  if (node.kind != Kind::kFloat && node.range.IsPoint() && !node.dynamic && !node.reads) {
    return Make({.kind = node.kind, .bits = node.range.low});
  }
  const Operands& in = node.operands;
  const auto is = [&](int operand, int64_t value) { return ConstantInteger(in[operand]) == value; };
  // For a commutative operation: the operand beside one that is `identity`.
  const auto beside = [&](int64_t identity) -> std::optional<NodeId> {
    if (is(0, identity)) return in[1];
    return is(1, identity) ? std::optional(in[0]) : std::nullopt;
  };
  switch (node.op) {
    case Op::kAdd:
    case Op::kOr:
      return beside(0);
    case Op::kMultiply:
      if (!node.reads && (is(0, 0) || is(1, 0))) return Integer(0);
      return beside(1);
    case Op::kAnd:
      return in[0] == in[1] ? in[0] : beside(node.kind == Kind::kBool ? 1 : -1);
    case Op::kSubtract:
      return is(1, 0) ? std::optional(in[0]) : std::nullopt;
    case Op::kFloorDivide:
      return is(1, 1) ? std::optional(in[0]) : std::nullopt;
    case Op::kSelect:
      return IsTrue(in[0]) ? std::optional(in[1]) : std::nullopt;
    default:
      return FoldFloat(node);
  }
}

// Only what is exact, so that `-1` or `x ** 2` has a constant to look at.
std::optional<NodeId> Graph::FoldFloat(const Node& node) {
  if (node.kind != Kind::kFloat || node.operands.size() != 1) return std::nullopt;
  const Node& operand = nodes_[node.operands[0]];
  if (operand.op != Op::kConstant) return std::nullopt;
  if (node.op == Op::kNegate) return Float(-operand.real());
  if (node.op == Op::kToFloat && operand.range.Within(Range::Of(Dtype::kI32)))
    return Float(static_cast<double>(operand.bits));
  return std::nullopt;
}

NodeId Graph::Condition(bool value) { return Make({.kind = Kind::kBool, .bits = value ? 1 : 0}); }

NodeId Graph::Integer(int64_t value) { return Make({.kind = Kind::kInteger, .bits = value}); }

NodeId Graph::Float(double value) {
  return Make({.kind = Kind::kFloat, .bits = std::bit_cast<int64_t>(value)});
}

NodeId Graph::Coordinate(int axis) { return Make({.op = Op::kAxis, .index = axis}); }

NodeId Graph::ExtentOf(int axis) {
  if (!axes_[axis].is_dynamic()) return Integer(axes_[axis].extent);
  return Make({.op = Op::kSize, .index = axis, .bits = axes_[axis].extent});
}

NodeId Graph::Size(History::Fact fact, int tensor, int dimension, int64_t value, bool dynamic) {
  if (!dynamic) return Integer(value);
  const int row = (2 * tensor) + (fact == History::Fact::kStride ? 1 : 0);
  const int index = kMostAxes + (row * kMostDimensions) + dimension;
  return Make({.op = Op::kSize, .index = index, .bits = value});
}

NodeId Graph::Function(std::string_view name, Operands operands) {
  const auto index = static_cast<int>(std::ranges::find(kFunctions, name) - kFunctions.begin());
  return Make(
      {.op = Op::kFunction, .kind = Kind::kFloat, .index = index, .operands = std::move(operands)});
}

NodeId Graph::Read(int tensor, Dtype dtype, Operands indices, std::optional<NodeId> fill) {
  if (fill) indices.push_back(*fill);
  return Make({.op = fill ? Op::kPad : Op::kRead,
               .kind = KindOf(dtype),
               .dtype = dtype,
               .index = tensor,
               .operands = std::move(indices)});
}

NodeId Graph::Reduce(Monoid monoid, NodeId term, NodeId condition, AxisSet over) {
  return Make({.op = Op::kReduce,
               .kind = monoid >= Monoid::kArgMax ? Kind::kInteger : nodes_[term].kind,
               .index = static_cast<int>(monoid),
               .over = over,
               .operands = {term, condition}});
}

NodeId Graph::Scan(Running running, NodeId term, NodeId condition, int axis) {
  return Make({.op = Op::kScan,
               .kind = nodes_[term].kind,
               .index = static_cast<int>(running),
               .over = Only(axis),
               .operands = {term, condition}});
}

NodeId Graph::Promote(NodeId id, Kind kind) {
  if (nodes_[id].kind == Kind::kBool && kind != Kind::kBool) id = Make(Op::kToInteger, {id});
  if (nodes_[id].kind == Kind::kInteger && kind == Kind::kFloat) id = Make(Op::kToFloat, {id});
  return id;
}

NodeId Graph::Cast(NodeId id, Dtype dtype) {
  const Kind kind = KindOf(dtype);
  if (kind == Kind::kBool) {
    if (nodes_[id].kind == Kind::kBool) return id;
    return Make(Op::kNotEqual, {id, Promote(Integer(0), nodes_[id].kind)});
  }
  id = Promote(id, kind);
  if (dtype == real_ || (dtype == Dtype::kI64 && nodes_[id].kind == kind)) return id;
  return Make({.op = Op::kCast, .kind = kind, .dtype = dtype, .operands = {id}});
}

bool Graph::IsTrue(NodeId id) const {
  return nodes_[id].kind == Kind::kBool && ConstantInteger(id) == 1;
}

std::optional<int64_t> Graph::ConstantInteger(NodeId id) const {
  if (nodes_[id].op != Op::kConstant || nodes_[id].kind == Kind::kFloat) return std::nullopt;
  return nodes_[id].bits;
}

std::vector<NodeId> Graph::Reach(absl::Span<const NodeId> roots) const {
  return Reach(roots, [](NodeId) { return false; });
}

std::vector<NodeId> Graph::Reach(absl::Span<const NodeId> roots,
                                 absl::FunctionRef<bool(NodeId)> stops) const {
  constexpr size_t kFewNodes = 64;  // Most statements have fewer.
  absl::FixedArray<bool, kFewNodes> seen(nodes_.size(), false);
  std::vector<NodeId> reached;
  reached.reserve(std::min(nodes_.size(), kFewNodes));
  const auto visit = [&](NodeId id) {
    if (!seen[id]) reached.push_back(id);
    seen[id] = true;
  };
  std::ranges::for_each(roots, visit);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < reached.size(); ++i) {
    if (!stops(reached[i])) std::ranges::for_each(nodes_[reached[i]].operands, visit);
  }
  std::ranges::sort(reached);
  return reached;
}

std::vector<NodeId> Graph::Flatten(NodeId root, Op op) const {
  std::vector<NodeId> leaves;
  absl::flat_hash_set<NodeId> opened;
  for (std::vector<NodeId> pending = {root}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (nodes_[id].op == op && opened.insert(id).second) {
      pending.insert(pending.end(), nodes_[id].operands.rbegin(), nodes_[id].operands.rend());
    } else {
      leaves.push_back(id);
    }
  }
  return leaves;
}

std::vector<NodeId> Graph::Rewrite(const Graph& from, absl::Span<const NodeId> roots,
                                   absl::FunctionRef<NodeId(NodeId, Node)> make) {
  std::vector<NodeId> made(from.size());
  for (const NodeId id : from.Reach(roots)) {
    Node node = from[id];
    for (NodeId& operand : node.operands) operand = made[operand];
    made[id] = make(id, std::move(node));
  }
  std::vector<NodeId> results;
  for (const NodeId root : roots) results.push_back(made[root]);
  return results;
}

}  // namespace tilepool
