// Moves expressions from one statement to another.
#ifndef CORE_PASSES_SUPPORT_TRANSPLANT_H_
#define CORE_PASSES_SUPPORT_TRANSPLANT_H_

#include <vector>

#include "absl/types/span.h"
#include "core/ir/program.h"

namespace tilepool {

// What stands, in the graph `to`, for each axis of the graph `from`. Both must outlive it.
class Transplant {
 public:
  // Until it is told otherwise, every coordinate is 0.
  Transplant(const Graph& from, Graph& to);

  // The coordinate on `axis` becomes `index`. No reduction may run along that axis.
  void Bind(int axis, NodeId index) { coordinates_[axis] = index; }
  // `axis` becomes `twin`, which is like it, in reductions too.
  void Pair(int axis, int twin);
  // Pairs each of `axes` with a new one, for which there must be room. Returns the new ones.
  AxisSet PairWithNew(AxisSet axes);

  // For expressions that will also be evaluated where their own statement had no point. What they
  // give there means nothing, but no read faults. They must have no read that is checked.
  void PadReads() { pads_ = true; }

  // Indices are simplified on the way.
  std::vector<NodeId> Copy(absl::Span<const NodeId> roots);
  NodeId Copy(NodeId root) { return Copy(absl::MakeConstSpan(&root, 1))[0]; }
  // The copy has `axes` as its points.
  Assignment Copy(Assignment assignment, AxisOrder axes);

 private:
  const Graph& from_;
  Graph& to_;
  std::vector<NodeId> coordinates_;  // By axis of `from_`.
  std::vector<int> twins_;           // The same, or -1.
  bool pads_ = false;
};

}  // namespace tilepool

#endif  // CORE_PASSES_SUPPORT_TRANSPLANT_H_
