// The driver's calls about modules, functions and launches.

#ifndef TESTS_GPUSIM_DRIVER_MODULES_H_
#define TESTS_GPUSIM_DRIVER_MODULES_H_

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/machine/block.h"

namespace gpusim {

// Checks a launch in the current context, and copies its arguments.
Launch MakeLaunch(const CUlaunchConfig& config, CUfunction function, void** arguments,
                  void** extra);

void Enqueue(Stream& stream, Launch launch);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_DRIVER_MODULES_H_
