// Writes what a staged kernel's plan says of each operand: its layout, and how to come by it.

#ifndef KERNELS_EMIT_CUDA_OPERAND_WRITER_H_
#define KERNELS_EMIT_CUDA_OPERAND_WRITER_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "core/schedule/cuda/schedule.h"
#include "kernels/emit/writers/plan_writer.h"

namespace tilepool {

class OperandWriter {
 public:
  OperandWriter(const GpuSchedule& schedule, const GpuNest& nest, PlanWriter& plan)
      : schedule_(schedule), nest_(nest), plan_(plan) {}

  void AddOperand(std::string_view name, const GpuOperand& operand, std::string_view padding);

  // What kernels/tile/cuda/stage.h needs to lay it out.
  [[nodiscard]] PlanWriter LayoutOf(const GpuOperand& operand) const;

  void AddMap(PlanWriter& about, int map) const;

  // For a function of one point, which is given the dots that `roots` need.
  [[nodiscard]] LineWriter WriterOfNumbers(absl::Span<const NodeId> roots) const;

  // A function that returns `node` at one point. `start` is its signature, less the end.
  void AddNumber(std::string_view start, NodeId node);

 private:
  // With a `scale_group`, they go to the stage as they are.
  void AddCodes(std::string_view name, int scale_group, const CodedLoad& coded, PlanWriter& about);
  void AddDecoding(std::string_view name, const CodedLoad& coded, PlanWriter& about);
  // A plain operand's line, whose bits are never decoded, or else where it is.
  std::string DefinePlain(const PlainLoad& plain, bool copied, LineWriter& writer) const;

  const GpuSchedule& schedule_;
  const GpuNest& nest_;
  const GpuStaging& staging_ = nest_.staging();
  const GpuLeaf& leaf_ = staging_.about_leaf();
  PlanWriter& plan_;
};

}  // namespace tilepool

#endif  // KERNELS_EMIT_CUDA_OPERAND_WRITER_H_
