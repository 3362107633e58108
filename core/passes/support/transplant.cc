#include "core/passes/support/transplant.h"

#include <utility>

#include "core/ir/analysis/affine.h"
#include "core/ir/roots.h"

namespace tilepool {

Transplant::Transplant(const Graph& from, Graph& to)
    : from_(from),
      to_(to),
      coordinates_(from.axes().size(), to.Integer(0)),
      twins_(from.axes().size(), -1) {}

void Transplant::Pair(int axis, int twin) {
  twins_[axis] = twin;
  coordinates_[axis] = to_.Coordinate(twin);
}

AxisSet Transplant::PairWithNew(AxisSet axes) {
  AxisSet added = 0;
  for (const int axis : Members(axes)) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): there is room.
    Pair(axis, to_.AddAxisLike(from_.axes()[axis]).value());
    added |= Only(twins_[axis]);
  }
  return added;
}

std::vector<NodeId> Transplant::Copy(absl::Span<const NodeId> roots) {
  return Graph::Rewrite(from_, roots, [&](NodeId, Node node) {
    if (node.op == Op::kAxis) return coordinates_[node.index];
    // The extent of an axis that has no twin is just a number.
    if (node.op == Op::kSize && node.index >= 0 && std::cmp_less(node.index, twins_.size()))
      node.index = twins_[node.index];
    if (node.op == Op::kRead && pads_) {
      node.op = Op::kPad;
      node.operands.push_back(to_.Make({.kind = node.kind}));
    }
    for (const int axis : Members(std::exchange(node.over, 0))) node.over |= Only(twins_[axis]);
    return MakeSimplified(to_, std::move(node));
  });
}

Assignment Transplant::Copy(Assignment assignment, AxisOrder axes) {
  SetRoots(assignment, Copy(RootsOf(assignment)));
  assignment.axes = std::move(axes);
  assignment.creates &= assignment.indices.size() == assignment.axes.size();
  for (size_t d = 0; assignment.creates && d < assignment.axes.size(); ++d)
    assignment.creates = assignment.indices[d] == to_.Coordinate(assignment.axes[d]);
  return assignment;
}

}  // namespace tilepool
