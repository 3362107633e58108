// Devices to plan for, whatever this machine has.

#ifndef TESTS_PLANS_TARGETS_H_
#define TESTS_PLANS_TARGETS_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/schedule/target.h"

namespace tilepool {

// Each instruction set of the CPU, and two GPUs. Their names say which.
std::vector<Target> SampleTargets();

// The error lists the names that there are.
absl::StatusOr<Target> SampleTarget(std::string_view name);

}  // namespace tilepool

#endif  // TESTS_PLANS_TARGETS_H_
