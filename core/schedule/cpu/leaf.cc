#include "core/schedule/cpu/leaf.h"

#include "core/ir/analysis/precision.h"

namespace tilepool {

std::optional<Dtype> DotType(const Graph& graph, const Reduction& reduction, NodeId operand,
                             NodeId other, const Target& target) {
  if (reduction.monoid != Monoid::kSum) return std::nullopt;
  if (reduction.type == Dtype::kI32 && target.dots_int8) {
    for (const Dtype dtype : {Dtype::kI8, Dtype::kU8}) {
      if (graph[operand].range.Within(Range::Of(dtype))) return dtype;
    }
  }
  if (reduction.type == Dtype::kI32 && target.dots_int16 &&
      graph[operand].range.Within(Range::Of(Dtype::kI16))) {
    return Dtype::kI16;
  }
  if (reduction.type != Dtype::kF32 || !target.dots_bf16) return std::nullopt;
  if (MayTake(graph, operand, other, Dtype::kBf16)) return Dtype::kBf16;
  return std::nullopt;
}

}  // namespace tilepool
