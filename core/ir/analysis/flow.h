// The line analysis: how each value changes between neighbours on one axis.

#ifndef CORE_IR_ANALYSIS_FLOW_H_
#define CORE_IR_ANALYSIS_FLOW_H_

#include <cstdint>
#include <vector>

#include "core/ir/graph.h"

namespace tilepool {

// A value along a line.
struct Flow {
  enum class Form : uint8_t {
    kUniform,  // The same in every lane.
    kRamp,     // An integer that is `step` more in each lane than in the one before, wrapping.
    kVaried,
  };

  Form form = Form::kUniform;
  int64_t step = 0;
  bool step_is_dynamic = false;
  int zero_bits = 0;  // The first lane is a multiple of 2 to this power.

  [[nodiscard]] bool IsUniform() const { return form == Form::kUniform; }
  // As the position of a load: whether its elements are adjacent, whatever the dynamic sizes.
  [[nodiscard]] bool IsContiguous() const {
    return form == Form::kRamp && step == 1 && !step_is_dynamic;
  }
};

// The flow of every node, by id, along `axis`; with -1 for no axis, all are uniform.
//
// Give `aligned_lanes`, a power of two, if lines have that many lanes and start on its multiples.
// That is what makes `k // 32` uniform and `k % 32` a ramp. With 0, a ramp holds along the whole
// axis.
std::vector<Flow> FlowsAlong(const Graph& graph, int axis, int aligned_lanes = 0);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_FLOW_H_
