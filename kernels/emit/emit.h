// From a planned kernel to its source.

#ifndef KERNELS_EMIT_EMIT_H_
#define KERNELS_EMIT_EMIT_H_

#include <string>

#include "core/plan/scheduled_kernel.h"
#include "core/schedule/target.h"

namespace tilepool {

// One struct, the plan that kernels/tile/plan.h describes, handed to the family's header.
//
// It holds no text of the user's: tensors, axes and values go by number. Nor does it hold a
// dynamic size, so one compiled kernel serves many launches.
std::string Emit(const ScheduledKernel& scheduled, const Target& target);

}  // namespace tilepool

#endif  // KERNELS_EMIT_EMIT_H_
