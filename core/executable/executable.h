// All that a device needs to run a plan. It is plain data, with no pointer and no graph, so it can
// be copied to another process.

#ifndef CORE_EXECUTABLE_EXECUTABLE_H_
#define CORE_EXECUTABLE_EXECUTABLE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/executable/cpu_steps.h"
#include "core/executable/gpu_launch.h"
#include "core/executable/tiling.h"
#include "core/ir/program.h"

namespace tilepool {

struct ExecutableKernel {
  Tiling tiling;
  std::variant<CpuSteps, GpuLaunch> on_target;
  AxisOrder left;   // The axes that are its result's dimensions.
  double cost = 0;  // On one worker: roughly, nanoseconds.

  // Such a kernel has no source, and never runs.
  [[nodiscard]] bool is_empty() const { return tiling.counts.tiles == 0; }
};

// Where one argument of a kernel comes from.
struct ArgumentSource {
  enum class Base : uint8_t { kNothing, kWorkspace, kTensor, kScalar, kBlockStart };

  Base base;
  Kind kind = Kind::kInteger;  // That a scalar is passed as.
  int index = 0;               // Of the tensor or the input.
  int64_t offset = 0;          // Of a scalar, its use.
};

// A kernel with its arguments. There is one for each of the plan's dispatches.
struct Invocation {
  int kernel = 0;
  absl::InlinedVector<ArgumentSource, 6> arguments;  // The slots' addresses, then the parameters.
  int64_t scratch_offset = 0;                        // In the workspace.
  std::optional<int> streams;                        // The output of which its tiles are boxes.
  std::optional<BlockLoop> loop;
  Duty duty = Duty::kComputes;
  std::vector<std::string> slots;  // If it may fault: how an error names each.
};

struct Executable {
  std::vector<ExecutableKernel> kernels;
  std::vector<std::string> sources;  // Of those that are not empty, in order.
  std::vector<Invocation> invocations;
  size_t first_restore = 0;  // Those from here on run only to undo the others.
  double cost = 0;           // Of all that compute.

  [[nodiscard]] const ExecutableKernel& KernelOf(const Invocation& invocation) const {
    return kernels[invocation.kernel];
  }
};

}  // namespace tilepool

#endif  // CORE_EXECUTABLE_EXECUTABLE_H_
