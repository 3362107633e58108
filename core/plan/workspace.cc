#include "core/plan/workspace.h"

#include <algorithm>
#include <map>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "core/arithmetic.h"

namespace tilepool {
namespace {

constexpr int64_t kAlignment = 128;

// First fit, over blocks that each know the last kernel to use them.
class Arena {
 public:
  int64_t Place(int64_t bytes, size_t last_kernel) {
    if (bytes == 0) return 0;
    bytes = RoundUp(bytes, kAlignment);
    int64_t offset = 0;
    for (const auto& [begin, block] : blocks_) {
      if (begin - offset >= bytes) break;
      offset = block.end;
    }
    const int64_t end = SaturatingAdd(offset, bytes);
    blocks_[offset] = {.end = end, .last_kernel = last_kernel};
    size_ = std::max(size_, end);
    return offset;
  }

  void Finish(size_t kernel) {
    std::erase_if(blocks_, [&](const auto& entry) { return entry.second.last_kernel <= kernel; });
  }

  [[nodiscard]] int64_t size() const { return size_; }

 private:
  struct Block {
    int64_t end;
    size_t last_kernel;
  };

  std::map<int64_t, Block> blocks_;  // By offset.
  int64_t size_ = 0;
};

}  // namespace

void LayOutWorkspace(Plan& plan, int workers) {
  std::vector<size_t> last_use(plan.tensors.size());
  for (size_t k = 0; k < plan.kernels.size(); ++k) {
    for (const int tensor : plan.kernels[k].kernel().slots) last_use[tensor] = k;
  }
  std::vector<bool> is_output(plan.tensors.size());
  for (const Output& output : plan.outputs) is_output[output.tensor] = true;

  const auto scratch_bytes = absl::Overload(
      [&](const CpuSchedule& schedule) { return Scratch::Of(schedule, workers).total_bytes; },
      [](const GpuSchedule& schedule) {
        return SaturatingAdd(schedule.launch.partials_bytes, schedule.launch.carry_bytes);
      });
  Arena arena;
  for (size_t k = 0; k < plan.kernels.size(); ++k) {
    ScheduledKernel& scheduled = plan.kernels[k];
    const Kernel& kernel = scheduled.kernel();
    PlannedTensor& tensor = plan.tensors[kernel.tensor];
    if (!tensor.input && !is_output[kernel.tensor] && !tensor.workspace_offset) {
      const int64_t bytes = BytesOf(tensor.type.dtype, tensor.type.layout.ElementCount());
      tensor.workspace_offset = arena.Place(bytes, last_use[kernel.tensor]);
    }
    scheduled.scratch_offset = arena.Place(std::visit(scratch_bytes, scheduled.on_target), k);
    arena.Finish(k);
  }
  plan.workspace_bytes = arena.size();
}

}  // namespace tilepool
