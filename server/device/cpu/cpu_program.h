// An executable compiled for the CPU, and its launches.

#ifndef SERVER_DEVICE_CPU_CPU_PROGRAM_H_
#define SERVER_DEVICE_CPU_CPU_PROGRAM_H_

#include <memory>
#include <vector>

#include "kernels/jit/module.h"
#include "server/device/cpu/workers.h"
#include "server/device/device.h"

namespace tilepool {

// `modules` has one for each source. `workers` must outlive the program, and number as many as it
// was planned for.
std::unique_ptr<const Runnable> MakeCpuProgram(Executable executable,
                                               std::vector<std::shared_ptr<const Module>> modules,
                                               Workers& workers);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_CPU_PROGRAM_H_
