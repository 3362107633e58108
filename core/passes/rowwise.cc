#include "core/passes/rowwise.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/ir/rename.h"

namespace tilepool {
namespace {

constexpr size_t kMostSweeps = 8;

class Matcher {
 public:
  Matcher(Graph& graph, const Assignment& assignment, AxisSet named)
      : graph_(graph), assignment_(assignment), named_(named), value_(assignment.value) {
    for (const int axis : assignment.axes) {
      results_ |= Only(axis);
      if (graph.axes()[axis].is_dynamic() || graph.axes()[axis].extent != 1) varying_ |= Only(axis);
    }
  }

  std::optional<NodeId> Run(std::optional<NodeId> fused) {
    if (!fused) MoveOntoResults();
    std::vector<NodeId> best;
    for (const AxisSet row : fused ? std::vector{graph_[*fused].over} : Rows()) {
      if (best.empty() && (row & named_) == 0) best = SweepsAlong(row);
    }
    if (best.empty() || best.size() > kMostSweeps) return std::nullopt;
    // Sums that only stand side by side may each be a contraction, which has better kernels.
    const bool writes_row = (graph_[best[0]].over & results_) != 0;
    if (!writes_row && !AreNested(best)) return std::nullopt;
    return Graph::Rewrite(graph_, {value_}, [&](NodeId id, Node node) {
      if (std::ranges::count(best, id) > 0) node.role = Role::kSweep;
      return graph_.Make(std::move(node));
    })[0];
  }

 private:
  [[nodiscard]] static bool IsPlain(const Node& node) {
    return node.op == Op::kReduce && node.role == Role::kAlone;
  }

  // A reduction that is broadcast along an axis as long as its own may as well run along that one:
  // `x[t, d] / sum(x[t, k], k)` is a sweep too.
  void MoveOntoResults() {
    value_ = Graph::Rewrite(graph_, {value_}, [&](NodeId, Node node) {
      const NodeId id = graph_.Make(std::move(node));
      const AxisSet over = graph_[id].over;
      const AxisSet along = varying_ & ~graph_[id].axes;
      if (!IsPlain(graph_[id]) || !std::has_single_bit(over) || !std::has_single_bit(along) ||
          (over & results_) != 0 || (graph_[id].axes & ~results_) != 0 ||
          ((over | along) & named_) != 0)
        return id;
      const int from = std::countr_zero(over);
      const int to = std::countr_zero(along);
      const bool alike = graph_.axes()[from].extent == graph_.axes()[to].extent &&
                         graph_.axes()[from].is_dynamic() == graph_.axes()[to].is_dynamic();
      return alike && !Captures(id, from, to) ? RenameAxis(graph_, id, from, to) : id;
    })[0];
  }

  // Whether a reduction within `root` has both axes, and so would confuse them.
  [[nodiscard]] bool Captures(NodeId root, int from, int to) const {
    const AxisSet both = Only(from) | Only(to);
    return std::ranges::any_of(graph_.Reach({root}), [&](NodeId id) {
      return ((graph_[id].axes | graph_[id].over) & both) == both;
    });
  }

  // Those of the outermost reductions, the longest first.
  [[nodiscard]] std::vector<AxisSet> Rows() const {
    std::vector<AxisSet> rows;
    for (const NodeId id :
         graph_.Reach({value_}, [&](NodeId id) { return graph_[id].over != 0; })) {
      if (IsPlain(graph_[id]) && std::ranges::count(rows, graph_[id].over) == 0)
        rows.push_back(graph_[id].over);
    }
    std::ranges::stable_sort(rows, std::greater(),
                             [&](AxisSet row) { return graph_.TypicalVolume(row); });
    return rows;
  }

  // The reductions along `row` that happen once for each row, and that no other kernel needs.
  [[nodiscard]] std::vector<NodeId> SweepsAlong(AxisSet row) const {
    const AxisSet written = row & results_;
    if (written != 0 && (written != row || (row & ~graph_[value_].axes) != 0)) return {};

    std::vector<NodeId> others(assignment_.indices.begin(), assignment_.indices.end());
    others.push_back(assignment_.wanted);
    std::vector<bool> elsewhere(graph_.size());
    for (const NodeId id : graph_.Reach(others)) elsewhere[id] = true;
    std::vector<NodeId> sweeps;
    const std::vector<NodeId> nodes = graph_.Reach({value_});
    for (const NodeId id : std::views::reverse(nodes)) {
      const Node& node = graph_[id];
      const bool is_sweep = IsPlain(node) && !elsewhere[id] && node.over == row &&
                            (node.axes & ~results_) == 0 && (varying_ & ~row & ~node.axes) == 0;
      if (is_sweep) {
        sweeps.push_back(id);
      } else if (elsewhere[id] || node.over != 0) {
        for (const NodeId operand : node.operands) elsewhere[operand] = true;
      }
    }
    return sweeps;
  }

  [[nodiscard]] bool AreNested(const std::vector<NodeId>& sweeps) const {
    return std::ranges::any_of(sweeps, [&](NodeId outer) {
      return std::ranges::find_first_of(sweeps, graph_.Reach(graph_[outer].operands)) !=
             sweeps.end();
    });
  }

  Graph& graph_;
  const Assignment& assignment_;
  AxisSet named_;
  NodeId value_;
  AxisSet results_ = 0;
  AxisSet varying_ = 0;  // Those of the results that may have more than one point.
};

}  // namespace

std::optional<NodeId> MatchRowwise(Graph& graph, const Assignment& assignment,
                                   std::optional<NodeId> fused, AxisSet named) {
  return Matcher(graph, assignment, named).Run(fused);
}

}  // namespace tilepool
