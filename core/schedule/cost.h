// Rough costs of evaluating lines, in the time of one simple vector instruction.

#ifndef CORE_SCHEDULE_COST_H_
#define CORE_SCHEDULE_COST_H_

#include <vector>

#include "absl/types/span.h"
#include "core/ir/analysis/flow.h"
#include "core/schedule/permutes.h"
#include "core/schedule/schedule.h"

namespace tilepool {

// Prices lines along one axis of a kernel, or along none for -1. It knows only the nodes that the
// graph has when it is made.
class LineCost {
 public:
  LineCost(const Schedule& schedule, int axis, int lanes);

  // Of one line of `roots`.
  [[nodiscard]] double Of(absl::Span<const NodeId> roots) const;
  // Of one line of results: the epilogue and the store.
  [[nodiscard]] double OfStore() const;

  // How many lanes do work, on average, in runs of `points`.
  [[nodiscard]] double BusyLanes(double points) const;

  [[nodiscard]] const Flow& flow(NodeId id) const { return flows_[id]; }

 private:
  [[nodiscard]] double OfAccess(NodeId position, Dtype dtype) const;
  [[nodiscard]] double OfNode(NodeId id) const;

  const Schedule& schedule_;
  int lanes_;
  std::vector<Flow> flows_;
  Codes codes_;
};

// Among `axes`, which must not be empty, the one along which a point of `roots` costs least. With
// no roots, a result is priced.
struct CheapestLine {
  int axis;
  double cost;  // Of a point.
};
CheapestLine FindCheapestLine(const Schedule& schedule, absl::Span<const NodeId> roots,
                              AxisSet axes, int lanes);

// `axes` in their order, with `last` moved to the end if it is among them.
AxisOrder OrderWith(AxisSet axes, int last);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_COST_H_
