// A plan compiled for the CPU, and its launches.

#ifndef SERVER_DEVICE_CPU_CPU_PROGRAM_H_
#define SERVER_DEVICE_CPU_CPU_PROGRAM_H_

#include <memory>
#include <vector>

#include "kernels/jit/module.h"
#include "server/device/cpu/workers.h"
#include "server/device/device.h"

namespace tilepool {

// `modules` has one for each of the plan's kernels that has tiles, in order. `workers` must outlive
// the program, and number as many as the `target` that it was planned for says.
std::shared_ptr<const Program> MakeCpuProgram(Plan plan,
                                              std::vector<std::shared_ptr<const Module>> modules,
                                              const Target& target, Workers& workers);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_CPU_PROGRAM_H_
