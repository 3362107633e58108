#include "core/passes/lower.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/ir/analysis/affine.h"
#include "core/ir/analysis/dots.h"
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
    // The store itself rounds a float or wraps an integer. An update converts afterwards.
    const Kind kind = write.update ? std::max(KindOf(dtype), Kind::kInteger) : KindOf(dtype);
    const NodeId value = graph_[write.value].kind <= kind ? graph_.Promote(write.value, kind)
                                                          : graph_.Cast(write.value, dtype);
    if (auto* pairwise = std::get_if<Pairwise>(&kernel_.family);
        pairwise != nullptr && kernel_.stores.empty())
      FinishPairwise(*pairwise);
    kernel_.stores.push_back(
        {.slot = SlotOf(write.tensor),
         .dtype = dtype,
         .position = Position(write.tensor, write.indices),
         .inside = Inside(graph_, write.tensor, tensors_[write.tensor], write.indices),
         .wanted = write.wanted,
         .value = value,
         .update = write.update,
         .compensates = write.compensates});
  }

  void TakeAxes(const Assignment& part, absl::Span<const NodeId> roots) {
    // From the outside in, which puts a pairwise kernel's keys before its depths.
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
    for (const int axis : part.axes) kernel_.left.push_back(positions_[axis]);
    if (sweeps) kernel_.family = Rowwise{.writes_row = std::ssize(part.axes) > kernel_.result_rank};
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
    if (node.op == Op::kScan) return Scanned(node);
    if (node.op == Op::kEntry) return Ranked(node);
    if (node.op == Op::kTally || node.op == Op::kPlace) return Tallied(node);
    if (node.role == Role::kDot) return Dotted(node);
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
    if (role == Role::kSoftmax && node.op == Op::kLogSumExp) {
      pairwise().gives_log_sum = true;
      return graph_.Make({.op = Op::kTotal, .kind = node.kind, .dtype = graph_.real(), .index = 1});
    }
    if (role == Role::kSoftmax) {
      pairwise().empty_row = static_cast<EmptyRow>(node.index);
      has_softmax_ = true;
      return node.operands[0];  // The kernel makes the weights itself.
    }
    Reduction reduction{.monoid = node.op == Op::kLogSumExp ? Monoid::kLogSumExp : node.monoid(),
                        .type = graph_.real(),
                        .term = node.operands[0],
                        .kept = node.operands[1]};
    const Dtype integer = TypeOf(node);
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
    } else if (role == Role::kWeighted && pairwise().key_axes != 0) {
      pairwise().sibling_score = graph_[reduction.term].operands[0];
      pairwise().reduction.siblings.push_back(graph_[reduction.term].operands[1]);
      total.index = 1;
    } else if (role == Role::kWeighted) {
      const Operands factors = graph_[reduction.term].operands;
      reduction.term = factors[1];
      UseScores(has_softmax_ ? Pairwise::Use::kSoftmax : Pairwise::Use::kWeights, factors[0],
                reduction, node.over);
    } else if (role == Role::kPairwise) {
      UseScores(Pairwise::Use::kTotal, reduction.term, reduction, node.over);
    } else if (auto* reduce = std::get_if<Reduce>(&kernel_.family)) {
      reduce->reduction.siblings.push_back(reduction.term);
      total.index = static_cast<int>(reduce->reduction.siblings.size());
    } else {
      kernel_.family = Reduce{.reduction = reduction};
    }
    return graph_.Make(std::move(total));
  }

  // The narrowest type that holds the totals of `node`.
  [[nodiscard]] Dtype TypeOf(const Node& node) const {
    if (node.kind == Kind::kFloat) return graph_.real();
    return node.range.Within(Range::Of(Dtype::kI32)) ? Dtype::kI32 : Dtype::kI64;
  }

  NodeId TotalOf(const Node& node) {
    return graph_.Make({.op = Op::kTotal, .kind = node.kind, .dtype = TypeOf(node)});
  }

  NodeId Scanned(const Node& node) {
    Scan scan{.running = node.running(),
              .type = TypeOf(node),
              .term = node.operands[0],
              .kept = node.operands[1]};
    if (scan.running == Running::kRecurrence) scan.factor = node.operands[2];
    kernel_.family = scan;
    return TotalOf(node);
  }

  NodeId Ranked(const Node& node) {
    Ranking ranking{.key = node.operands[0],
                    .tag = node.operands[2],
                    .rank_axis = graph_[node.operands[4]].index};
    if (const Node& word = graph_[node.operands[3]]; word.op == Op::kAxis)
      ranking.word_axis = word.index;
    if (node.role == Role::kPairwise) {
      UseScores(Pairwise::Use::kRanks, ranking.key,
                {.monoid = Monoid::kMin,
                 .type = ranking.type(),
                 .term = ranking.key,
                 .kept = node.operands[1]},
                node.over);
      pairwise().ranking = ranking;
    } else {
      kernel_.family = Order{.ranking = ranking, .kept = node.operands[1]};
    }
    return TotalOf(node);
  }

  NodeId Tallied(const Node& node) {
    Tally tally{.digit = node.operands[0], .kept = node.operands[1]};
    const int written = graph_[node.operands.back()].index;
    const int other = std::countr_zero(InKernel(node.over) & ~Only(written));
    std::tie(tally.bin_axis, tally.term_axis) = std::pair(written, other);
    if (node.op == Op::kPlace) {
      tally.start = node.operands[2];
      std::swap(tally.bin_axis, tally.term_axis);
    }
    kernel_.family = tally;
    return TotalOf(node);
  }

  // Its dots come first, and make it.
  Pairwise& pairwise() {
    if (!kernel_.Is<Pairwise>()) kernel_.family = Pairwise();
    return std::get<Pairwise>(kernel_.family);
  }

  NodeId Dotted(const Node& node) {
    const Pairing pairing = Pairing::Of(graph_, node.operands[0]);
    std::vector<Pairwise::Dot>& dots = pairwise().dots;
    dots.push_back({.measure = pairing.measure,
                    .queries = pairing.queries,
                    .keys = pairing.keys,
                    .depth_axes = InKernel(node.over)});
    return graph_.Make({.op = Op::kSubtotal,
                        .kind = Kind::kFloat,
                        .dtype = graph_.real(),
                        .index = static_cast<int>(dots.size()) - 1,
                        .bits = InKernel(node.axes)});
  }

  void UseScores(Pairwise::Use use, NodeId score, const Reduction& reduction, AxisSet keys) {
    pairwise().use = use;
    pairwise().score = score;
    pairwise().reduction = reduction;
    pairwise().key_axes = InKernel(keys);
  }

  void FindProduct(const Reduction& reduction) {
    const std::optional<Contraction> product = MatchContraction(
        graph_, reduction.monoid, reduction.term, reduction.kept, kernel_.result_axes());
    if (product) kernel_.family = Contract{.reduction = reduction, .product = *product};
  }

  void FinishPairwise(Pairwise& pairwise) {
    Reduction& reduction = pairwise.reduction;
    AxisSet of_keys = 0;
    AxisSet of_scores = graph_[pairwise.score].axes | graph_[reduction.kept].axes;
    for (const Pairwise::Dot& dot : pairwise.dots) {
      pairwise.depth_axes |= dot.depth_axes;
      of_keys |= graph_[dot.keys].axes;
      of_scores |= graph_[dot.keys].axes | graph_[dot.queries].axes;
    }
    AxisSet of_values = 0;
    for (const NodeId values : reduction.Terms())
      of_values |= pairwise.has_values() ? graph_[values].axes : 0;
    if (pairwise.use == Pairwise::Use::kRanks) of_values = pairwise.ranking.axes();
    pairwise.row_axes = kernel_.result_axes() & ~of_keys & ~of_values;
    pairwise.column_axes = kernel_.result_axes() & of_values & ~of_scores;
    if (!pairwise.has_values()) return;
    // A weight of 0 would not hide a NaN.
    for (const NodeId test : graph_.Flatten(reduction.kept, Op::kAnd)) {
      if ((graph_[test].axes & pairwise.row_axes) != 0) continue;
      const auto hide = [&](NodeId& values) {
        values = graph_.Make(Op::kSelect, {test, values, graph_.Float(0)});
      };
      hide(reduction.term);
      std::ranges::for_each(reduction.siblings, hide);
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
  bool has_softmax_ = false;
  std::vector<int> positions_;  // In the kernel, of the statement's axes.
};

}  // namespace

Kernel Lower(const Statement& part, const Parameters& parameters,
             absl::Span<const PlannedTensor> tensors) {
  return Lowerer(part, parameters, tensors).Run(part);
}

}  // namespace tilepool
