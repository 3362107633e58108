#include "core/plan/match.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/plan/factors.h"

namespace tilepool {
namespace {

struct Grouping {
  std::array<std::vector<Factor>, 2> factors;  // Of the rows, then of the columns.
  std::array<AxisSet, 2> own = {0, 0};
};

// With the factors that read `axis` as the columns.
Grouping GroupBy(const Kernel& kernel, const std::vector<Factor>& factors, int axis) {
  Grouping grouping;
  std::array<AxisSet, 2> read = {0, 0};
  for (const Factor& factor : factors) {
    const AxisSet axes = kernel.graph[factor.node].axes;
    const int side = Has(axes, axis) ? 1 : 0;
    grouping.factors[side].push_back(factor);
    read[side] |= axes & kernel.result_axes();
  }
  grouping.own = {read[0] & ~read[1], read[1] & ~read[0]};
  return grouping;
}

NodeId Combine(Graph& graph, const Reduction& reduction, const std::vector<Factor>& factors) {
  if (reduction.monoid == Monoid::kSum) return ProductOf(graph, factors, KindOf(reduction.type));
  NodeId sum = factors[0].node;
  for (size_t i = 1; i < factors.size(); ++i) sum = graph.Make(Op::kAdd, {sum, factors[i].node});
  return sum;
}

// Makes the operands absorb the terms that are left out. Returns whether they can.
bool FoldCondition(Graph& graph, const Reduction& reduction, Contraction& contraction) {
  if (graph.IsTrue(reduction.kept)) return true;
  if (reduction.monoid != Monoid::kSum && KindOf(reduction.type) != Kind::kFloat) return false;
  const NodeId absorbing =
      reduction.monoid == Monoid::kSum
          ? graph.Make({.kind = KindOf(reduction.type)})
          : graph.Float(reduction.monoid == Monoid::kMin ? HUGE_VAL : -HUGE_VAL);
  for (const NodeId test : graph.Flatten(reduction.kept, Op::kAnd)) {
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

std::optional<Contraction> MatchContraction(Kernel& kernel) {
  if (!kernel.reduction) return std::nullopt;
  Graph& graph = kernel.graph;
  const Reduction& reduction = *kernel.reduction;
  std::vector<Factor> factors;
  if (reduction.monoid == Monoid::kSum) {
    factors = FactorsOf(graph, reduction.term);
  } else if (reduction.monoid == Monoid::kMin || reduction.monoid == Monoid::kMax) {
    for (const NodeId node : graph.Flatten(reduction.term, Op::kAdd))
      factors.push_back({.node = node});
  }

  // The best grouping has the most reuse on its poorer side.
  std::optional<Grouping> best;
  double most_reuse = -1;
  for (int axis = 0; axis < kernel.result_rank; ++axis) {
    Grouping grouping = GroupBy(kernel, factors, axis);
    if (grouping.own[0] == 0 || grouping.own[1] == 0) continue;
    const double reuse =
        std::min(graph.TypicalVolume(grouping.own[0]), graph.TypicalVolume(grouping.own[1]));
    if (reuse >= most_reuse) {
      most_reuse = reuse;
      best = std::move(grouping);
    }
  }
  if (!best) return std::nullopt;

  Contraction contraction{.rows = Combine(graph, reduction, best->factors[0]),
                          .columns = Combine(graph, reduction, best->factors[1]),
                          .row_axes = best->own[0],
                          .column_axes = best->own[1]};
  return FoldCondition(graph, reduction, contraction) ? std::optional(contraction) : std::nullopt;
}

}  // namespace tilepool
