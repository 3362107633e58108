#include "core/passes/split.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>

#include "core/arithmetic.h"
#include "core/ir/analysis/collisions.h"
#include "core/ir/analysis/factors.h"
#include "core/ir/roots.h"
#include "core/passes/attention.h"
#include "core/passes/moves.h"
#include "core/passes/pairwise.h"
#include "core/passes/rowwise.h"
#include "core/status.h"

namespace tilepool {
namespace {

// The terms of an inner sum that are spelled out: in any case, and if no pairwise kernel takes it.
constexpr double kAlwaysUnrolled = 4;
constexpr double kMostUnrolledTerms = 16;

// A softmax or a log-sum-exp, as a max and then a sum.
NodeId ExpandExponentials(Graph& graph, const Node& node) {
  const NodeId x = node.operands[0];
  const NodeId kept = node.operands[1];
  const NodeId zero = graph.Float(0);
  const NodeId greatest = graph.Reduce(Monoid::kMax, x, kept, node.over);
  if (node.op == Op::kSoftmax && static_cast<EmptyRow>(node.index) == EmptyRow::kNan) {
    const NodeId weight = graph.Function("exp", graph.Make(Op::kSubtract, {x, greatest}));
    return graph.Make(Op::kDivide, {weight, graph.Reduce(Monoid::kSum, weight, kept, node.over)});
  }
  const NodeId infinite =
      graph.Make(Op::kEqual, {graph.Make(Op::kAbs, {greatest}), graph.Float(HUGE_VAL)});
  const NodeId shift = graph.Make(Op::kSelect, {infinite, zero, greatest});
  const NodeId weight = graph.Function("exp", graph.Make(Op::kSubtract, {x, shift}));
  const NodeId total = graph.Reduce(Monoid::kSum, weight, kept, node.over);
  if (node.op == Op::kLogSumExp) return graph.Make(Op::kAdd, {shift, graph.Function("log", total)});
  const NodeId share = graph.Make(Op::kSelect, {graph.Make(Op::kEqual, {total, zero}), zero,
                                                graph.Make(Op::kDivide, {graph.Float(1), total})});
  return graph.Make(Op::kSelect, {kept, graph.Make(Op::kMultiply, {weight, share}), zero});
}

class Splitter {
 public:
  Splitter(Statement& statement, std::vector<PlannedTensor>& tensors)
      : graph_(statement.graph), last_(statement.assignment), tensors_(tensors) {}

  absl::StatusOr<Parts> Run(AxisSet named, Fusing fusing) {
    MoveAsBits(graph_, last_, tensors_[last_.tensor].type.dtype);
    if (fusing != Fusing::kNone) FindAttention();
    // A pairwise kernel can do a log-sum-exp in one pass.
    Expand(Op::kSoftmax, named);
    if (fusing == Fusing::kAll) {
      if (named == 0 && graph_[last_.value].op != Op::kEntry)
        UnrollPairedSums(graph_, last_, kAlwaysUnrolled);
      MarkPairwise(graph_, last_);
    }
    Expand(Op::kLogSumExp, named);
    if (named == 0) UnrollPairedSums(graph_, last_, kMostUnrolledTerms);

    std::optional<NodeId> fused = ChooseScanOrOrder();
    if (!fused) {
      fused = ChooseFused(named);
      if (const auto value =
              fusing != Fusing::kNone ? MatchRowwise(graph_, last_, fused, named) : std::nullopt) {
        last_.value = *value;
        fused.reset();
      }
    }
    const auto is_apart = [&](NodeId id) {
      const Node& node = graph_[id];
      return node.over != 0 && id != fused && node.role != Role::kSweep &&
             node.role != Role::kDot && node.role != Role::kSoftmax;
    };
    const std::vector<bool> is_common = FindCommon(is_apart);
    Rewrite([&](NodeId id, Node node) {
      const NodeId made = graph_.Make(std::move(node));
      return is_apart(id) || (is_common[id] && !graph_[made].reduces) ? Materialize(made) : made;
    });
    const std::optional<int> main = last_.creates ? std::nullopt : PrepareWrite();
    RETURN_IF_ERROR(failure_);
    parts_.main = main.value_or(static_cast<int>(parts_.assignments.size()));
    parts_.assignments.push_back(last_);
    return std::move(parts_);
  }

 private:
  void Rewrite(absl::FunctionRef<NodeId(NodeId, Node)> make) {
    SetRoots(last_, Graph::Rewrite(graph_, RootsOf(last_), make));
  }

  [[nodiscard]] AxisSet Results() const { return SetOf(last_.axes); }

  // Spells out each `op` that stands alone, and factors the sums.
  void Expand(Op op, AxisSet named) {
    Rewrite([&](NodeId, Node node) {
      if (node.role != Role::kAlone) return graph_.Make(std::move(node));
      if (node.op == op) return ExpandExponentials(graph_, node);
      if (op == Op::kSoftmax && node.op == Op::kReduce && node.monoid() == Monoid::kSum &&
          graph_.IsTrue(node.operands[1]))
        return FactorSum(graph_, node.operands[0], node.over, (node.over & named) == 0);
      return graph_.Make(std::move(node));
    });
  }

  // One that has a result for each point. It may say where that goes, as well as what it is.
  [[nodiscard]] std::optional<NodeId> ChooseScanOrOrder() const {
    const std::vector<NodeId> nodes = graph_.Reach(RootsOf(last_));
    std::vector<bool> is_inner(graph_.size());
    for (const NodeId id : std::views::reverse(nodes)) {
      const Node& node = graph_[id];
      for (const NodeId operand : node.operands)
        is_inner[operand] = is_inner[operand] || is_inner[id] || node.over != 0;
      const bool scans = node.op == Op::kScan && (node.axes & ~Results()) == 0 &&
                         graph_.Varying(Results() & ~node.axes) == 0;
      if (!is_inner[id] && (scans || node.IsOrder())) return id;
    }
    return std::nullopt;
  }

  void FindAttention() {
    Rewrite([&](NodeId, Node node) {
      const NodeId made = graph_.Make(std::move(node));
      return MatchAttention(graph_, Node(graph_[made]), Results()).value_or(made);
    });
  }

  // The largest reduction that the last kernel can do once for each of its results, or one that
  // the partitioning wants there even so.
  [[nodiscard]] std::optional<NodeId> ChooseFused(AxisSet named) const {
    const AxisSet results = Results();
    const AxisSet varying = graph_.Varying(results);
    std::vector<NodeId> excluded = RootsOf(last_);
    excluded.erase(excluded.begin());
    const std::vector<NodeId> nodes = graph_.Reach({last_.value});
    for (const NodeId id : nodes) {
      if (graph_[id].over == 0) continue;
      excluded.insert(excluded.end(), graph_[id].operands.begin(), graph_[id].operands.end());
    }
    excluded = graph_.Reach(excluded);

    const auto merit = [&](NodeId id) {
      return std::pair((graph_[id].over & named) != 0, graph_.TypicalVolume(graph_[id].over));
    };
    std::optional<NodeId> best;
    for (const NodeId id : nodes) {
      const Node& node = graph_[id];
      const AxisSet repeats = varying & ~node.axes;
      if ((node.op != Op::kReduce && node.op != Op::kLogSumExp) || (node.over & results) != 0 ||
          (repeats != 0 && ((repeats & named) == 0 || (node.over & named) == 0)) ||
          std::ranges::binary_search(excluded, id)) {
        continue;
      }
      if (!best || merit(id) >= merit(*best)) best = id;
    }
    return best;
  }

  // By node: whether it is a deep expression that many parts would each evaluate. Storing those
  // keeps the parts of a long chain, such as `a = a / sum(a, i)` again and again, from growing.
  [[nodiscard]] std::vector<bool> FindCommon(absl::FunctionRef<bool(NodeId)> is_apart) const {
    constexpr size_t kMostUsers = 8;
    constexpr int kShallow = 4;
    const std::vector<NodeId> nodes = graph_.Reach(RootsOf(last_));
    std::vector<bool> is_common(graph_.size());
    if (std::cmp_less(std::ranges::count_if(nodes, is_apart), kMostUsers)) return is_common;

    std::vector<int> heights(graph_.size());
    double largest = graph_.Volume(Results());  // No temporary is larger than what there is.
    for (const NodeId id : nodes) {
      if (graph_[id].IsRead()) largest = std::max(largest, graph_.Volume(graph_[id].axes));
      if (is_apart(id)) continue;
      for (const NodeId operand : graph_[id].operands)
        heights[id] = std::max(heights[id], 1 + heights[operand]);
    }
    std::vector<absl::InlinedVector<NodeId, 2>> users(graph_.size());  // Parts, by their values.
    for (const NodeId id : std::views::reverse(nodes)) {
      is_common[id] = users[id].size() > kMostUsers && heights[id] > kShallow &&
                      graph_.Volume(graph_[id].axes) <= largest;
      if (is_common[id] || is_apart(id) || users[id].empty()) users[id] = {id};
      for (const NodeId operand : graph_[id].operands) {
        for (const NodeId user : users[id]) {
          if (users[operand].size() <= kMostUsers && std::ranges::count(users[operand], user) == 0)
            users[operand].push_back(user);
        }
      }
    }
    return is_common;
  }

  // Makes the write see its tensor as it was before the statement. Returns the part that computes
  // the value, if that had to be done ahead.
  std::optional<int> PrepareWrite() {
    const bool collides = MayCollide(graph_, last_);
    std::optional<int> main;
    std::vector<NodeId> roots = RootsOf(last_);
    for (size_t i = 0; i < roots.size(); ++i) {
      if (!ReadsWhatOthersWrite(graph_, roots[i], last_, collides, tensors_)) continue;
      if (i == 0) main = static_cast<int>(parts_.assignments.size());
      roots[i] = Materialize(roots[i]);
    }
    SetRoots(last_, roots);

    if (last_.update && !collides) {
      // Padded, since a masked write is not checked where it is not wanted.
      const Dtype dtype = tensors_[last_.tensor].type.dtype;
      const NodeId old =
          graph_.Read(last_.tensor, dtype, last_.indices, graph_.Make({.kind = KindOf(dtype)}));
      const Kind kind = std::max(KindOf(dtype), Kind::kInteger);
      const NodeId before = graph_.Promote(old, kind);
      last_.value = graph_.Make(*last_.update, {before, graph_.Promote(last_.value, kind)});
      last_.update.reset();
    }
    return main;
  }

  // Computes `id` into a temporary, and returns a read of that.
  NodeId Materialize(NodeId id) {
    const Node node = graph_[id];
    if (node.op == Op::kConstant || !failure_.ok()) return id;
    Assignment part{.tensor = static_cast<int>(tensors_.size()),
                    .value = id,
                    .wanted = graph_.Condition(true),
                    .creates = true};
    AxisSet rest = node.axes;
    for (const int axis : last_.axes) {
      if (Has(rest, axis)) part.axes.push_back(axis);
      rest &= ~Only(axis);
    }
    for (const int axis : Members(rest)) part.axes.push_back(axis);

    Dtype dtype = node.kind == Kind::kFloat ? graph_.real() : Dtype::kI64;
    if (node.range.Within(Range::Of(Dtype::kI32))) dtype = Dtype::kI32;
    if (node.kind == Kind::kBool) dtype = Dtype::kBool;
    failure_ = Declare(part, dtype);
    parts_.assignments.push_back(part);
    return graph_.Read(part.tensor, dtype, part.indices);
  }

  // Adds the temporary that `part` makes, and gives `part` its indices.
  absl::Status Declare(Assignment& part, Dtype dtype) {
    // A statement may have more axes than a tensor has dimensions. The surplus share the first.
    const size_t surplus = std::max<size_t>(part.axes.size(), kMostDimensions) - kMostDimensions;
    const absl::Span<const int> own = absl::MakeSpan(part.axes).subspan(surplus);
    ASSIGN_OR_RETURN(
        PlannedTensor tensor,
        TensorOver(graph_, own, absl::StrCat("(part of ", tensors_[last_.tensor].name, ")"),
                   dtype));
    for (const int axis : own) part.indices.push_back(graph_.Coordinate(axis));
    Sizes shape = tensor.type.layout.shape();
    for (size_t i = 0; i < surplus; ++i) {
      const int axis = part.axes[i];
      const NodeId scaled = graph_.Make(Op::kMultiply, {part.indices[0], graph_.ExtentOf(axis)});
      part.indices[0] = graph_.Make(Op::kAdd, {scaled, graph_.Coordinate(axis)});
      shape[0] = SaturatingMultiply(shape[0], graph_.axes()[axis].extent);
      tensor.variations[0] = std::max(tensor.variations[0], graph_.axes()[axis].variation);
    }
    ASSIGN_OR_RETURN(tensor.type.layout, Layout::Dense(shape));
    tensor.storage = part.tensor;
    tensors_.push_back(std::move(tensor));
    return absl::OkStatus();
  }

  Graph& graph_;
  Assignment last_;
  std::vector<PlannedTensor>& tensors_;
  Parts parts_;
  absl::Status failure_;  // The first failure to declare a temporary.
};

}  // namespace

absl::StatusOr<Parts> Split(Statement& statement, std::vector<PlannedTensor>& tensors,
                            AxisSet named, Fusing fusing) {
  return Splitter(statement, tensors).Run(named, fusing);
}

}  // namespace tilepool
