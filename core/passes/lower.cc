#include "core/passes/lower.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/ir/roots.h"

namespace tilepool {
namespace {

class Lowerer {
 public:
  Lowerer(const Graph& from, absl::Span<const PlannedTensor> tensors)
      : from_(from), tensors_(tensors), graph_(kernel_.graph), positions_(from.axes().size()) {}

  Kernel Run(const Assignment& part) && {
    std::vector<NodeId> roots = RootsOf(part);
    TakeAxes(part, roots);
    roots = Graph::Rewrite(from_, roots, [&](NodeId, Node node) { return Lower(std::move(node)); });

    const Dtype stored = tensors_[part.tensor].type.dtype;
    const Dtype dtype = part.stores_bits ? BitsTypeOf(stored) : stored;
    const absl::Span<const NodeId> indices = absl::MakeSpan(roots).subspan(2);
    // The store itself rounds a float or wraps an integer. Addends are converted after the add.
    const Kind kind = part.adds ? std::max(KindOf(dtype), Kind::kInteger) : KindOf(dtype);
    const NodeId value = graph_[roots[0]].kind <= kind ? graph_.Promote(roots[0], kind)
                                                       : graph_.Cast(roots[0], dtype);
    kernel_.tensor = part.tensor;
    if (auto* attention = std::get_if<Attention>(&kernel_.family)) FinishAttention(*attention);
    kernel_.store = {.slot = SlotOf(part.tensor),
                     .dtype = dtype,
                     .position = Position(part.tensor, indices),
                     .inside = Inside(part.tensor, indices),
                     .wanted = roots[1],
                     .value = value,
                     .adds_atomically = part.adds,
                     .compensates = part.compensates};
    if (const auto* reduce = kernel_.As<Reduce>()) FindProduct(Reduction(reduce->reduction));
    return std::move(kernel_);
  }

 private:
  void TakeAxes(const Assignment& part, absl::Span<const NodeId> roots) {
    // From the outside in, which puts attention's keys before its depth.
    std::vector<int> reduced;
    bool sweeps = false;
    const std::vector<NodeId> nodes = from_.Reach(roots);
    for (const NodeId id : std::views::reverse(nodes)) {
      sweeps |= from_[id].role == Role::kSweep;
      for (const int axis : Members(from_[id].over)) {
        if (std::ranges::count(reduced, axis) == 0) reduced.push_back(axis);
      }
    }
    std::vector<int> order = part.axes;
    std::erase_if(order, [&](int axis) { return std::ranges::count(reduced, axis) > 0; });
    kernel_.result_rank = static_cast<int>(order.size());
    order.insert(order.end(), reduced.begin(), reduced.end());

    std::vector<GraphAxis> axes;
    for (const int axis : order) {
      positions_[axis] = static_cast<int>(axes.size());
      axes.push_back(from_.axes()[axis]);
    }
    graph_ = Graph(std::move(axes), from_.real());
    if (!sweeps) return;
    auto& rowwise = kernel_.family.emplace<Rowwise>();
    for (const int axis : part.axes) rowwise.left.push_back(positions_[axis]);
    rowwise.writes_row = std::ssize(part.axes) > kernel_.result_rank;
  }

  [[nodiscard]] AxisSet InKernel(AxisSet axes) const {
    AxisSet moved = 0;
    for (const int axis : Members(axes)) moved |= Only(positions_[axis]);
    return moved;
  }

  NodeId Lower(Node node) {
    if (node.op == Op::kAxis) return graph_.Coordinate(positions_[node.index]);
    if (node.over != 0) return Reduced(node);
    if (!node.IsRead()) return graph_.Make(std::move(node));

    const auto indices =
        absl::MakeSpan(node.operands).first(tensors_[node.index].type.layout.rank());
    const NodeId inside = Inside(node.index, indices);
    const bool proven = graph_.IsTrue(inside);
    const NodeId load =
        graph_.Make({.op = node.op == Op::kRead && !proven ? Op::kCheckedLoad : Op::kLoad,
                     .kind = node.kind,
                     .dtype = node.dtype,
                     .index = SlotOf(node.index),
                     .operands = {Position(node.index, indices), inside}});
    if (node.op == Op::kRead) return load;
    const Node& fill = graph_[node.operands.back()];
    if (fill.op == Op::kConstant && fill.bits == 0) return load;
    return graph_.Make(Op::kSelect, {inside, load, node.operands.back()});
  }

  // Moves a reduction into the kernel, and returns what stands for it there.
  NodeId Reduced(const Node& node) {
    const Role role = node.role;
    if (role == Role::kDot || role == Role::kWeights) return PartOfAttention(node, role);

    Reduction reduction{.monoid = node.monoid(),
                        .type = graph_.real(),
                        .term = node.operands[0],
                        .kept = node.operands[1]};
    const Dtype integer = node.range.Within(Range::Of(Dtype::kI32)) ? Dtype::kI32 : Dtype::kI64;
    if (node.monoid() >= Monoid::kArgMax) reduction.position_type = integer;
    if (graph_[reduction.term].kind == Kind::kInteger) {
      reduction.type = node.monoid() == Monoid::kSum ? integer : Dtype::kI64;
    }
    Node total{.op = Op::kTotal,
               .kind = node.kind,
               .dtype = reduction.position_type.value_or(reduction.type)};
    if (auto* rowwise = std::get_if<Rowwise>(&kernel_.family)) {
      total.op = Op::kSubtotal;
      total.index = static_cast<int>(rowwise->sweeps.size());
      total.bits = InKernel(node.axes);
      rowwise->sweeps.push_back(reduction);
    } else if (role == Role::kAttention) {
      reduction.term = graph_[reduction.term].operands[1];
      std::get<Attention>(kernel_.family).reduction = reduction;
    } else {
      kernel_.family = Reduce{.reduction = reduction};
    }
    return graph_.Make(std::move(total));
  }

  NodeId PartOfAttention(const Node& node, Role role) {
    if (!kernel_.Is<Attention>()) kernel_.family = Attention();
    auto& attention = std::get<Attention>(kernel_.family);
    if (role == Role::kWeights) {
      attention.score = node.operands[0];
      attention.key_axes = InKernel(node.over);
      return attention.score;  // Nothing keeps this: the kernel makes the weights itself.
    }
    attention.queries = graph_[node.operands[0]].operands[0];
    attention.keys = graph_[node.operands[0]].operands[1];
    attention.depth_axes = InKernel(node.over);
    return graph_.Make({.op = Op::kSubtotal,
                        .kind = Kind::kFloat,
                        .dtype = graph_.real(),
                        .bits = InKernel(node.axes)});
  }

  void FindProduct(const Reduction& reduction) {
    const std::optional<Contraction> product = MatchContraction(
        graph_, reduction.monoid, reduction.term, reduction.kept, kernel_.result_axes());
    if (product) kernel_.family = Contract{.reduction = reduction, .product = *product};
  }

  void FinishAttention(Attention& attention) {
    Reduction& reduction = attention.reduction;
    const AxisSet of_keys = graph_[attention.keys].axes;
    const AxisSet of_values = graph_[reduction.term].axes;
    const AxisSet of_weights = of_keys | graph_[attention.queries].axes |
                               graph_[attention.score].axes | graph_[reduction.kept].axes;
    attention.row_axes = kernel_.result_axes() & ~of_keys & ~of_values;
    attention.column_axes = kernel_.result_axes() & of_values & ~of_weights;
    // A weight of 0 would not hide a NaN.
    for (const NodeId test : graph_.Flatten(reduction.kept, Op::kAnd)) {
      if ((graph_[test].axes & attention.row_axes) == 0)
        reduction.term = graph_.Make(Op::kSelect, {test, reduction.term, graph_.Float(0)});
    }
  }

  int SlotOf(int tensor) {
    const auto slot =
        static_cast<int>(std::ranges::find(kernel_.slots, tensor) - kernel_.slots.begin());
    if (std::cmp_equal(slot, kernel_.slots.size())) kernel_.slots.push_back(tensor);
    return slot;
  }

  NodeId SizeOf(int id, int d) {
    const PlannedTensor& tensor = tensors_[id];
    return graph_.Size(History::Fact::kSize, id, d, tensor.type.layout.shape()[d],
                       tensor.variations[d] != Variation::kStatic);
  }

  // The tests that the range analysis cannot do away with.
  NodeId Inside(int tensor, absl::Span<const NodeId> indices) {
    NodeId inside = graph_.Condition(true);
    for (int d = 0; std::cmp_less(d, indices.size()); ++d) {
      for (const NodeId test : {graph_.Make(Op::kLessEqual, {graph_.Integer(0), indices[d]}),
                                graph_.Make(Op::kLess, {indices[d], SizeOf(tensor, d)})}) {
        if (graph_[test].range.low == 0) inside = graph_.Make(Op::kAnd, {inside, test});
      }
    }
    return inside;
  }

  // In elements, from the byte that holds the first one.
  NodeId Position(int id, absl::Span<const NodeId> indices) {
    const PlannedTensor& tensor = tensors_[id];
    const Layout& layout = tensor.type.layout;
    const bool dense = layout.IsDense();
    NodeId position = graph_.Integer(0);
    for (int d = 0; d < layout.rank(); ++d) {
      if (dense) position = graph_.Make(Op::kMultiply, {position, SizeOf(id, d)});
      position =
          graph_.Make(Op::kAdd, {position, dense ? indices[d] : Displacement(id, d, indices[d])});
    }
    const int per_byte = std::max(8 / BitsOf(tensor.type.dtype), 1);
    return graph_.Make(Op::kAdd, {position, graph_.Integer(layout.offset() % per_byte)});
  }

  NodeId Displacement(int id, int d, NodeId index) {
    NodeId sum = graph_.Integer(0);
    for (const auto& [period, edge, stride] : tensors_[id].type.layout.Digits(d)) {
      const NodeId within =
          period == 0 ? index : graph_.Make(Op::kModulo, {index, graph_.Integer(period)});
      const NodeId digit = graph_.Make(Op::kFloorDivide, {within, graph_.Integer(edge)});
      const bool dynamic =
          period == 0 && tensors_[id].dynamic_strides && stride != 0 && stride != 1;
      const NodeId step = graph_.Size(History::Fact::kStride, id, d, stride, dynamic);
      sum = graph_.Make(Op::kAdd, {sum, graph_.Make(Op::kMultiply, {digit, step})});
    }
    return sum;
  }

  const Graph& from_;
  absl::Span<const PlannedTensor> tensors_;
  Kernel kernel_;
  Graph& graph_;
  std::vector<int> positions_;  // In the kernel, of the statement's axes.
};

}  // namespace

Kernel Lower(const Graph& graph, const Assignment& part, absl::Span<const PlannedTensor> tensors) {
  return Lowerer(graph, tensors).Run(part);
}

}  // namespace tilepool
