// Devices to plan for, whatever this machine has.

#ifndef TESTS_PLANS_TARGETS_H_
#define TESTS_PLANS_TARGETS_H_

#include <vector>

#include "core/schedule/target.h"

namespace tilepool {

// Each instruction set of the CPU, and two GPUs. Their names say which.
std::vector<Target> SampleTargets();

}  // namespace tilepool

#endif  // TESTS_PLANS_TARGETS_H_
