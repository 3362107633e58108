// Writes the part of a rowwise kernel's plan that is the same for every target.

#ifndef KERNELS_EMIT_WRITERS_SWEEP_WRITER_H_
#define KERNELS_EMIT_WRITERS_SWEEP_WRITER_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/emit/writers/plan_writer.h"

namespace tilepool {

// Each sweep is a **phase**, and the write is the last. It keeps references to its arguments.
class SweepWriter {
 public:
  // Lines run along `axis`. `new_writer` makes the target's writer for lines along an axis.
  SweepWriter(const Schedule& schedule, const Rowwise& rowwise, const std::vector<NodeId>& held,
              int axis, std::function<LineWriter(int)> new_writer);

  // Adds the sweeps, and Write. That takes the parameters `more` and hands `arguments` to its
  // store.
  void AddTo(PlanWriter& plan, std::string_view more, std::string_view arguments);

  // The same, with a Write that returns what stores.
  void AddForGpu(PlanWriter& plan);

  // Of those that are done for each line of the row, the phase with the most arithmetic.
  [[nodiscard]] int64_t LongestPhase() const;

 private:
  void AddSweeps(PlanWriter& plan);
  LineWriter WriterOfStores();
  [[nodiscard]] std::string Signature(std::string start) const;
  [[nodiscard]] std::vector<NodeId> Needs(const std::vector<NodeId>& roots) const;
  LineWriter Writer(const std::vector<NodeId>& roots, int axis);
  [[nodiscard]] size_t PlaceOf(NodeId id) const;
  void Hold(const std::vector<NodeId>& roots, LineWriter& writer);

  const Schedule& schedule_;
  const Graph& graph_;
  const Rowwise& rowwise_;
  const std::vector<NodeId>& held_;
  int axis_;
  std::function<LineWriter(int)> new_writer_;
  int phase_ = 0;
  std::vector<bool> is_stored_;  // By node: whether an earlier phase holds it.
  std::vector<size_t> work_;     // Of a line, by phase.
};

}  // namespace tilepool

#endif  // KERNELS_EMIT_WRITERS_SWEEP_WRITER_H_
