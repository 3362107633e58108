// Chooses a contraction's leaf, and the type and the direction of each operand's stage.

#ifndef CORE_PLAN_CUDA_OPERANDS_H_
#define CORE_PLAN_CUDA_OPERANDS_H_

#include <optional>

#include "core/plan/cuda/choice.h"
#include "core/plan/setting.h"

namespace tilepool {

// Gives `nest` its staging's leaf and operands, its lanes and its orders. Returns false, and
// changes nothing, if the operands rule out the stated leaf.
bool ChooseOperands(const Kernel& kernel, const Stated& stated, const Setting& setting,
                    GpuNest& nest);

// The axis that an operand's lines run along.
int LineAxisOf(const GpuNest& nest, const GpuOperand& operand);

}  // namespace tilepool

#endif  // CORE_PLAN_CUDA_OPERANDS_H_
