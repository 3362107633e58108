// Makes a plan of a program that has been through the passes.
#ifndef CORE_PLAN_ASSEMBLE_H_
#define CORE_PLAN_ASSEMBLE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/ir/program.h"
#include "core/plan/kernel_table.h"
#include "core/plan/plan.h"

namespace tilepool {

// The plan has only the tensors that are still used, and no workspace yet. It takes the program's.
absl::StatusOr<Plan> Assemble(ProgramIr& program, KernelTable& kernels, const Tuning& tuning,
                              absl::FunctionRef<absl::Status()> still_wanted);

}  // namespace tilepool

#endif  // CORE_PLAN_ASSEMBLE_H_
