#include "core/plan/cuda/cut.h"

#include <algorithm>
#include <utility>

#include "core/plan/cuda/attention.h"
#include "core/plan/cuda/delivery.h"
#include "core/plan/cuda/geometry.h"
#include "core/plan/cuda/in_place.h"
#include "core/plan/cuda/levels.h"
#include "core/plan/cuda/rowwise.h"
#include "core/plan/cuda/staged.h"
#include "core/plan/cuda/summation.h"
#include "core/plan/lower.h"
#include "core/status.h"

namespace tilepool {
namespace {

absl::Status SetLauncher(Kernel& kernel, const Space& space, const Cuts& cuts,
                         const Target& target) {
  ASSIGN_OR_RETURN(Partitioning partitioning, Partitioning::Make(space, kernel.result_rank, cuts));
  ASSIGN_OR_RETURN(kernel.launcher,
                   Launcher::Make(std::move(partitioning), space.sizes(), target.limits()));
  return absl::OkStatus();
}

// Warps that share a result's terms fold their totals through shared memory.
int64_t FoldBytes(const Kernel& kernel, const GpuNest& nest) {
  const auto is_reduced = [&](int axis) { return axis >= kernel.result_rank; };
  if (!kernel.reduction || nest.thread_bits.size() <= 5 ||
      std::none_of(nest.thread_bits.begin() + 5, nest.thread_bits.end(), is_reduced))
    return 0;
  return int64_t{nest.threads} * (is_reduced(nest.line_axis) ? 1 : nest.lanes) *
         kernel.reduction->bits() / 8;
}

absl::Status CutRowwise(Kernel& kernel, Rowwise& rowwise, const GpuNest& blank,
                        const Partitioning& given, const Stated& stated, const Target& target) {
  const Gpu gpu = target.gpu.value_or(Gpu());
  std::optional<Choice> choice = ChooseRowwise(kernel, rowwise, blank, given, stated, gpu);
  if (!choice) return Declined();
  Cuts cuts = JoinLevels(kernel, given, stated, *choice, gpu);
  ReportDelivery(choice->nest, cuts);
  RETURN_IF_ERROR(SetLauncher(kernel, given.space(), cuts, target));
  GpuNest& nest = kernel.gpu_nest.emplace(std::move(choice->nest));
  FindEvenAxes(kernel, nest);
  LimitRunsOnGpu(kernel, nest);
  kernel.gpu_launch.shared_bytes = static_cast<int>(SharedBytesOf(kernel, rowwise, nest));
  return CountWork(kernel, nest, target, gpu);
}

}  // namespace

absl::Status CutForGpu(Kernel& kernel, const Partitioning& given, bool uncut,
                       const Setting& setting) {
  const Target& target = setting.target;
  const Gpu gpu = target.gpu.value_or(Gpu());
  const Stated stated = Stated::From(given, uncut);
  // A leaf that the device lacks is the first thing to say.
  RETURN_IF_ERROR(
      Launcher::Make(Partitioning(given), given.space().sizes(), target.limits()).status());

  GpuNest blank;
  for (const int tensor : kernel.slots)
    blank.first_bytes.push_back(FirstByteOf(setting.tensors[tensor].type) % 128);
  if (kernel.rowwise) return CutRowwise(kernel, *kernel.rowwise, blank, given, stated, target);
  std::optional<Choice> staged;
  if (kernel.attention) {
    ASSIGN_OR_RETURN(staged, ChooseAttention(kernel, blank, stated, target, gpu));
  } else {
    ASSIGN_OR_RETURN(staged, ChooseStaged(kernel, blank, stated, setting, gpu));
  }
  Choice choice = staged ? *std::move(staged) : ChooseInPlace(kernel, blank, given, stated, gpu);
  Cuts cuts = JoinLevels(kernel, given, stated, choice, gpu);
  RETURN_IF_ERROR(SetLauncher(kernel, given.space(), cuts, target));

  GpuNest& nest = kernel.gpu_nest.emplace(std::move(choice.nest));
  FindEvenAxes(kernel, nest);
  LimitRunsOnGpu(kernel, nest);
  int64_t shared_bytes = FoldBytes(kernel, nest);
  if (nest.staging) {
    ChooseDeliveries(kernel, stated, gpu, nest, *nest.staging, kernel.gpu_launch);
    shared_bytes = kernel.attention
                       ? ChooseAttentionStages(kernel, stated, gpu, nest, *nest.staging)
                       : ChooseStages(kernel, stated, gpu, nest, *nest.staging, kernel.gpu_launch);
  }
  if (shared_bytes > gpu.shared_bytes_per_cube)
    return TooMuchSharedMemory(shared_bytes, target, gpu);
  kernel.gpu_launch.shared_bytes = static_cast<int>(shared_bytes);
  ReportDelivery(nest, cuts);
  RETURN_IF_ERROR(SetLauncher(kernel, given.space(), cuts, target));
  return CountWork(kernel, nest, target, gpu);
}

}  // namespace tilepool
