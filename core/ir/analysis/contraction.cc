#include "core/ir/analysis/contraction.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/ir/analysis/factors.h"

namespace tilepool {
namespace {

struct Grouping {
  std::array<std::vector<Factor>, 2> factors;  // Of the rows, then of the columns.
  std::array<AxisSet, 2> own = {0, 0};
};

// What a term multiplies, or under min and max what it adds.
std::vector<Factor> OperandsOf(Graph& graph, Monoid monoid, NodeId term) {
  if (monoid == Monoid::kSum) return FactorsOf(graph, term);
  std::vector<Factor> operands;
  if (monoid == Monoid::kMin || monoid == Monoid::kMax) {
    for (const NodeId node : graph.Flatten(term, Op::kAdd)) operands.push_back({.node = node});
  }
  return operands;
}

// With the factors that read `axis` as the columns.
Grouping GroupBy(const Graph& graph, const std::vector<Factor>& factors, AxisSet results,
                 int axis) {
  Grouping grouping;
  std::array<AxisSet, 2> read = {0, 0};
  for (const Factor& factor : factors) {
    const AxisSet axes = graph[factor.node].axes;
    const int side = Has(axes, axis) ? 1 : 0;
    grouping.factors[side].push_back(factor);
    read[side] |= axes & results;
  }
  grouping.own = {read[0] & ~read[1], read[1] & ~read[0]};
  return grouping;
}

// The one with the most reuse on its poorer side.
std::optional<Grouping> BestGrouping(const Graph& graph, const std::vector<Factor>& factors,
                                     AxisSet results) {
  std::optional<Grouping> best;
  double most_reuse = -1;
  for (const int axis : Members(results)) {
    Grouping grouping = GroupBy(graph, factors, results, axis);
    if (grouping.own[0] == 0 || grouping.own[1] == 0) continue;
    const double reuse =
        std::min(graph.TypicalVolume(grouping.own[0]), graph.TypicalVolume(grouping.own[1]));
    if (reuse >= most_reuse) {
      most_reuse = reuse;
      best = std::move(grouping);
    }
  }
  return best;
}

NodeId Combine(Graph& graph, Monoid monoid, Kind kind, const std::vector<Factor>& factors) {
  if (monoid == Monoid::kSum) return ProductOf(graph, factors, kind);
  NodeId sum = factors[0].node;
  for (size_t i = 1; i < factors.size(); ++i) sum = graph.Make(Op::kAdd, {sum, factors[i].node});
  return sum;
}

// Makes the operands absorb the terms that are left out. Returns whether they can.
bool FoldCondition(Graph& graph, Monoid monoid, NodeId kept, Contraction& contraction) {
  const Kind kind = graph[contraction.rows].kind;
  if (graph.IsTrue(kept)) return true;
  if (monoid != Monoid::kSum && kind != Kind::kFloat) return false;
  const NodeId absorbing = monoid == Monoid::kSum
                               ? graph.Make({.kind = kind})
                               : graph.Float(monoid == Monoid::kMin ? HUGE_VAL : -HUGE_VAL);
  for (const NodeId test : graph.Flatten(kept, Op::kAnd)) {
    const bool on_rows = (graph[test].axes & contraction.row_axes) != 0;
    const bool on_columns = (graph[test].axes & contraction.column_axes) != 0;
    // A test on one side cannot hide a NaN on the other, and a test such as `j < length[b]` must.
    if ((on_rows && on_columns) || ((on_rows || on_columns) && graph[test].reads)) return false;
    if (!on_columns)
      contraction.rows = graph.Make(Op::kSelect, {test, contraction.rows, absorbing});
    if (!on_rows)
      contraction.columns = graph.Make(Op::kSelect, {test, contraction.columns, absorbing});
  }
  return true;
}

}  // namespace

std::array<AxisSet, 2> OwnAxesOf(Graph& graph, const Node& reduction) {
  std::vector<Factor> operands = OperandsOf(graph, reduction.monoid(), reduction.operands[0]);
  const std::optional<Grouping> best =
      BestGrouping(graph, TakeReaders(graph, operands, reduction.over), reduction.axes);
  return best.value_or(Grouping()).own;
}

std::optional<Contraction> MatchContraction(Graph& graph, Monoid monoid, NodeId term, NodeId kept,
                                            AxisSet results) {
  const Kind kind = graph[term].kind;
  const std::optional<Grouping> best =
      BestGrouping(graph, OperandsOf(graph, monoid, term), results);
  if (!best) return std::nullopt;

  Contraction contraction{.rows = Combine(graph, monoid, kind, best->factors[0]),
                          .columns = Combine(graph, monoid, kind, best->factors[1]),
                          .row_axes = best->own[0],
                          .column_axes = best->own[1]};
  return FoldCondition(graph, monoid, kept, contraction) ? std::optional(contraction)
                                                         : std::nullopt;
}

}  // namespace tilepool
