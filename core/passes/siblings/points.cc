#include "core/passes/siblings/points.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <vector>

#include "core/arithmetic.h"
#include "core/ir/expression.h"
#include "core/ir/roots.h"
#include "core/passes/support/transplant.h"

namespace tilepool::siblings {
namespace {

// The points that a statement has on `axes`, or 0 if one of them is dynamic.
int64_t StaticPointsOn(const Statement& statement, absl::Span<const int> axes) {
  int64_t points = 1;
  for (const int axis : axes) {
    const GraphAxis& about = statement.graph.axes()[axis];
    points = SaturatingMultiply(points, about.is_dynamic() ? 0 : about.extent);
  }
  return points;
}

// With one axis of `edge` points in the place of `tail`.
Statement Flattened(const Statement& statement, absl::Span<const int> tail, int64_t edge) {
  const Graph& from = statement.graph;
  std::vector<GraphAxis> axes = from.axes();
  axes[tail.back()].extent = edge;
  Statement flat{.graph = Graph(std::move(axes), from.real()), .origin = statement.origin};
  AxisOrder points = statement.assignment.axes;
  std::erase_if(
      points, [&](int axis) { return axis != tail.back() && std::ranges::count(tail, axis) > 0; });

  std::vector<Assignment> stores;
  for (int64_t start = 0; start < StaticPointsOn(statement, tail); start += edge) {
    Transplant transplant(from, flat.graph);
    for (int axis = 0; std::cmp_less(axis, from.axes().size()); ++axis) transplant.Pair(axis, axis);
    Expression rest = Expression(flat.graph, flat.graph.Coordinate(tail.back())) + start;
    for (const int axis : std::views::reverse(tail)) {
      transplant.Bind(axis, (axis == tail.front() ? rest : rest % from.axes()[axis].extent).id());
      rest = rest / from.axes()[axis].extent;
    }
    for (const Assignment* store : AssignmentsOf(statement))
      stores.push_back(transplant.Copy(*store, points));
  }
  for (Assignment& store : stores) store.creates = false;
  flat.assignment = stores.front();
  flat.siblings.assign(stores.begin() + 1, stores.end());
  return flat;
}

// How many of their first axes are alike.
size_t CountAlike(const Statement& a, const AxisOrder& of_a, const Statement& b,
                  const AxisOrder& of_b) {
  const auto alike = [&](int i, int j) { return a.graph.axes()[i].IsLike(b.graph.axes()[j]); };
  return std::ranges::mismatch(of_a, of_b, alike).in1 - of_a.begin();
}

}  // namespace

AxisOrder PointAxesOf(const Statement& statement) {
  AxisOrder axes = statement.assignment.axes;
  std::erase_if(axes, [&](int axis) { return statement.graph.Varying(Only(axis)) == 0; });
  return axes;
}

bool HaveSamePoints(const Statement& a, const Statement& b) {
  const AxisOrder of_a = PointAxesOf(a);
  const AxisOrder of_b = PointAxesOf(b);
  return of_a.size() == of_b.size() && CountAlike(a, of_a, b, of_b) == of_a.size();
}

std::optional<std::pair<Statement, Statement>> WithSamePoints(const Statement& a,
                                                              const Statement& b, int most_copies) {
  const AxisOrder of_a = PointAxesOf(a);
  const AxisOrder of_b = PointAxesOf(b);
  if (of_a.empty() || of_b.empty()) return std::nullopt;
  const size_t lead = std::min({CountAlike(a, of_a, b, of_b), of_a.size() - 1, of_b.size() - 1});
  const auto tail_a = absl::MakeSpan(of_a).subspan(lead);
  const auto tail_b = absl::MakeSpan(of_b).subspan(lead);
  const int64_t points_a = StaticPointsOn(a, tail_a);
  const int64_t points_b = StaticPointsOn(b, tail_b);
  if (std::min(points_a, points_b) == 0 || std::max(points_a, points_b) > HighestOf(Dtype::kI32))
    return std::nullopt;
  const int64_t edge = std::gcd(points_a, points_b);
  const int64_t copies = (points_a / edge * (1 + std::ssize(a.siblings))) +
                         (points_b / edge * (1 + std::ssize(b.siblings)));
  if (edge == 1 || copies > most_copies) return std::nullopt;
  return std::pair(Flattened(a, tail_a, edge), Flattened(b, tail_b, edge));
}

}  // namespace tilepool::siblings
