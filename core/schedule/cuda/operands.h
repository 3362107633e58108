// Chooses a staged kernel's leaf, and the type and the direction of each operand's stage.

#ifndef CORE_SCHEDULE_CUDA_OPERANDS_H_
#define CORE_SCHEDULE_CUDA_OPERANDS_H_

#include <optional>

#include "core/schedule/cuda/choice.h"
#include "core/schedule/setting.h"

namespace tilepool {

// These give `nest` its staging's leaf and operands, its lanes and its orders. They return false,
// and leave it alone, if the operands rule out the stated leaf.
bool ChooseOperands(GpuSchedule& schedule, const Stated& stated, const Setting& setting,
                    GpuNest& nest);
bool ChoosePairwiseOperands(const GpuSchedule& schedule, const Pairwise& pairwise,
                            const Stated& stated, const Gpu& gpu, GpuNest& nest);

// If the operand, which has its node and its type, is one.
std::optional<PlainLoad> PlainLoadOf(const Graph& graph, const GpuOperand& operand);

// The axis that an operand's lines run along.
int LineAxisOf(const GpuOperand& operand);

// Of an operand's stage, or kTooMany. Its bytes reach to where the next stage may start.
int64_t WidthOf(const GpuNest& nest, const GpuOperand& operand);
int64_t BytesOf(const GpuNest& nest, const GpuOperand& operand);

// Whether the wgmma leaf has a main loop for it, if its operands are 16-bit floats.
bool SuitsWgmma(const Graph& graph, const Pairwise& pairwise);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_CUDA_OPERANDS_H_
