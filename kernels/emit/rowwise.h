// The source of a rowwise kernel, for either target.

#ifndef KERNELS_EMIT_ROWWISE_H_
#define KERNELS_EMIT_ROWWISE_H_

#include <string>

#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

std::string EmitRowwise(const Kernel& kernel, const Rowwise& rowwise, const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_ROWWISE_H_
