#include "core/passes/lower.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/ir/analysis/affine.h"
#include "core/ir/roots.h"
#include "core/passes/support/stored.h"

namespace tilepool {
namespace {

class Lowerer {
 public:
  Lowerer(const Statement& part, const Parameters& parameters,
          absl::Span<const PlannedTensor> tensors)
      : from_(part.graph),
        parameters_(parameters),
        tensors_(tensors),
        graph_(kernel_.graph),
        positions_(from_.axes().size()) {}

  Kernel Run(const Statement& part) && {
    const std::vector<NodeId> roots = RootsOf(part);
    TakeAxes(part.assignment, roots);
    for (const int tensor : parameters_.tensors)
      kernel_.slots.push_back(FirstByteOf(tensors_[tensor].type) % kSlotAlignment);
    Statement lowered{.assignment = part.assignment, .siblings = part.siblings};
    SetRoots(lowered, Graph::Rewrite(from_, roots, [&](NodeId id, Node node) {
               return Lower(id, std::move(node));
             }));
    for (const Assignment* assignment : AssignmentsOf(lowered)) AddStore(*assignment);
    if (const auto* reduce = kernel_.As<Reduce>()) FindProduct(Reduction(reduce->reduction));
    return std::move(kernel_);
  }

 private:
  // `write` has the kernel's nodes.
  void AddStore(const Assignment& write) {
    const Dtype stored = tensors_[write.tensor].type.dtype;
    const Dtype dtype = write.stores_bits ? BitsTypeOf(stored) : stored;
    // The store itself rounds a float or wraps an integer. Addends are converted after the add.
    const Kind kind = write.adds ? std::max(KindOf(dtype), Kind::kInteger) : KindOf(dtype);
    const NodeId value = graph_[write.value].kind <= kind ? graph_.Promote(write.value, kind)
                                                          : graph_.Cast(write.value, dtype);
    if (auto* attention = std::get_if<Attention>(&kernel_.family);
        attention != nullptr && kernel_.stores.empty())
      FinishAttention(*attention);
    kernel_.stores.push_back(
        {.slot = SlotOf(write.tensor),
         .dtype = dtype,
         .position = Position(write.tensor, write.indices),
         .inside = Inside(graph_, write.tensor, tensors_[write.tensor], write.indices),
         .wanted = write.wanted,
         .value = value,
         .adds_atomically = write.adds,
         .compensates = write.compensates});
  }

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

  NodeId Lower(NodeId id, Node node) {
    if (const auto scalar = std::ranges::find(parameters_.scalars, id);
        scalar != parameters_.scalars.end()) {
      return graph_.Make({.op = Op::kScalar,
                          .kind = node.kind,
                          .index = static_cast<int>(scalar - parameters_.scalars.begin()),
                          .bits = node.op == Op::kScalar ? node.bits : 0});
    }
    if (node.op == Op::kAxis) return graph_.Coordinate(positions_[node.index]);
    if (node.over != 0) return Reduced(node);
    if (!node.IsRead()) return graph_.Make(std::move(node));

    const auto indices =
        absl::MakeSpan(node.operands).first(tensors_[node.index].type.layout.rank());
    const NodeId inside = Inside(graph_, node.index, tensors_[node.index], indices);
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
    } else if (auto* reduce = std::get_if<Reduce>(&kernel_.family)) {
      reduce->reduction.siblings.push_back(reduction.term);
      total.index = static_cast<int>(reduce->reduction.siblings.size());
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
      attention.empty_row = static_cast<EmptyRow>(node.index);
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

  [[nodiscard]] int SlotOf(int tensor) const {
    return static_cast<int>(std::ranges::find(parameters_.tensors, tensor) -
                            parameters_.tensors.begin());
  }

  // In elements, from the byte that holds the first one.
  NodeId Position(int id, absl::Span<const NodeId> indices) {
    const PlannedTensor& tensor = tensors_[id];
    const Layout& layout = tensor.type.layout;
    const bool dense = layout.IsDense();
    NodeId position = graph_.Integer(0);
    for (int d = 0; d < layout.rank(); ++d) {
      if (dense) position = graph_.Make(Op::kMultiply, {position, SizeOf(graph_, id, tensor, d)});
      position =
          graph_.Make(Op::kAdd, {position, dense ? indices[d] : Displacement(id, d, indices[d])});
    }
    const int per_byte = std::max(8 / BitsOf(tensor.type.dtype), 1);
    return graph_.Make(Op::kAdd,
                       {JoinDigits(graph_, position), graph_.Integer(layout.offset() % per_byte)});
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
  const Parameters& parameters_;
  absl::Span<const PlannedTensor> tensors_;
  Kernel kernel_;
  Graph& graph_;
  std::vector<int> positions_;  // In the kernel, of the statement's axes.
};

}  // namespace

Kernel Lower(const Statement& part, const Parameters& parameters,
             absl::Span<const PlannedTensor> tensors) {
  return Lowerer(part, parameters, tensors).Run(part);
}

}  // namespace tilepool
