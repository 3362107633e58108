// Runs a tool in a child process that can neither harm nor outlive this one.

#ifndef KERNELS_JIT_SUBPROCESS_H_
#define KERNELS_JIT_SUBPROCESS_H_

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tilepool {

struct Command {
  std::vector<std::string> arguments;  // The first is the program's path. No shell sees them.
  std::vector<int> descriptors;        // The only open files that the child inherits.
  std::chrono::milliseconds time_limit = std::chrono::minutes(2);
  int64_t memory_limit = int64_t{4} << 30;  // In bytes of address space.
  std::stop_token stop;  // A request to stop kills the child, and gives CANCELLED.
};

struct Printed {
  std::string output;
  std::string diagnostics;  // The start of its standard error.
};

// Waits for the command to end. Of the environment it gets only LD_LIBRARY_PATH, so that nothing
// but its arguments shapes its output. Fails, quoting its diagnostics, unless it exits with 0.
absl::StatusOr<Printed> RunCommand(const Command& command);

}  // namespace tilepool

#endif  // KERNELS_JIT_SUBPROCESS_H_
