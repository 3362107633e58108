#include "core/schedule/cuda/cut.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/kernel/declined.h"
#include "core/schedule/cuda/cluster.h"
#include "core/schedule/cuda/coded.h"
#include "core/schedule/cuda/delivery.h"
#include "core/schedule/cuda/drain.h"
#include "core/schedule/cuda/geometry.h"
#include "core/schedule/cuda/in_place.h"
#include "core/schedule/cuda/levels.h"
#include "core/schedule/cuda/ordered.h"
#include "core/schedule/cuda/pairwise.h"
#include "core/schedule/cuda/rowwise.h"
#include "core/schedule/cuda/staged.h"
#include "core/schedule/cuda/summation.h"
#include "core/status.h"

namespace tilepool {
namespace {

absl::Status SetLauncher(GpuSchedule& schedule, const Space& space, const Cuts& cuts,
                         const Target& target) {
  ASSIGN_OR_RETURN(Partitioning partitioning,
                   Partitioning::Make(space, schedule.kernel->result_rank, cuts));
  ASSIGN_OR_RETURN(schedule.launcher,
                   Launcher::Make(std::move(partitioning), space.sizes(), target.limits()));
  return absl::OkStatus();
}

// Warps that share a result's terms fold their totals through shared memory.
int64_t FoldBytes(const GpuSchedule& schedule, const GpuNest& nest) {
  const Kernel& kernel = *schedule.kernel;
  const auto is_reduced = [&](int axis) { return axis >= kernel.result_rank; };
  if (kernel.reduction() == nullptr || nest.in_place().thread_bits.size() <= 5 ||
      std::none_of(nest.in_place().thread_bits.begin() + 5, nest.in_place().thread_bits.end(),
                   is_reduced))
    return 0;
  return int64_t{nest.threads} * (is_reduced(nest.in_place().line_axis) ? 1 : nest.lanes) *
         schedule.BitsOfTotal(*kernel.reduction()) / 8;
}

// For a nest whose operands have no delivery to choose.
absl::Status TakeChoice(GpuSchedule& schedule, Choice choice, const Partitioning& given,
                        const Stated& stated, const Target& target) {
  Cuts cuts = JoinLevels(schedule, given, stated, choice, target.gpu.value_or(Gpu()));
  ReportDelivery(choice.nest, cuts);
  RETURN_IF_ERROR(SetLauncher(schedule, given.space(), cuts, target));
  schedule.nest = std::move(choice.nest);
  FindEvenAxes(schedule, schedule.nest);
  return absl::OkStatus();
}

absl::Status CutOrdered(GpuSchedule& schedule, Choice choice, const Partitioning& given,
                        const Stated& stated, const Target& target) {
  const Gpu gpu = target.gpu.value_or(Gpu());
  if (stated.NeedsTensorCores()) {
    return absl::FailedPreconditionError(
        absl::StrFormat("on %s the %s leaf is for products, and this %s kernel is not one",
                        target.name, NameOf(stated.leaf), NameOf(schedule.kernel->family)));
  }
  RETURN_IF_ERROR(TakeChoice(schedule, std::move(choice), given, stated, target));
  return CountWork(schedule, OrderedSharedBytes(*schedule.kernel, schedule.nest), target, gpu);
}

absl::Status CutRowwise(GpuSchedule& schedule, const Rowwise& rowwise, const GpuNest& blank,
                        const Partitioning& given, const Stated& stated, const Target& target) {
  const Gpu gpu = target.gpu.value_or(Gpu());
  std::optional<Choice> choice = ChooseRowwise(schedule, rowwise, blank, given, stated, gpu);
  if (!choice)
    return Declined(stated.anything ? "the stated partitioning does not give each row to one cube"
                                    : "the rows are too long, or too few to keep the GPU busy");
  RETURN_IF_ERROR(TakeChoice(schedule, *std::move(choice), given, stated, target));
  GpuNest& nest = schedule.nest;
  LimitRunsOnGpu(schedule, nest);
  return CountWork(schedule, SharedBytesOf(schedule, rowwise, nest), target, gpu);
}

// Chooses how operands arrive and results leave. Returns the shared memory that all that takes.
int64_t FinishStaged(GpuSchedule& schedule, const Stated& stated, const Gpu& gpu, Cuts& cuts) {
  GpuNest& nest = schedule.nest;
  if (nest.staging().skips_stages) return DrainBytesOf(*schedule.kernel, nest, nest.staging());
  ChooseDeliveries(schedule, stated, gpu, nest, nest.staging(), schedule.launch);
  ChooseDrain(schedule, gpu);
  if (schedule.kernel->Is<Pairwise>()) return ChoosePairwiseStages(schedule, stated, gpu);
  if (!stated.anything) PairBlocks(schedule, gpu, cuts);
  return ChooseStages(schedule, stated, gpu);
}

}  // namespace

absl::Status CutForGpu(GpuSchedule& schedule, const Partitioning& given, bool uncut,
                       const Setting& setting) {
  const Kernel& kernel = *schedule.kernel;
  const Target& target = setting.target;
  const Gpu gpu = target.gpu.value_or(Gpu());
  const Stated stated = Stated::From(given, uncut);
  // A leaf that the device lacks is the first thing to say.
  RETURN_IF_ERROR(
      Launcher::Make(Partitioning(given), given.space().sizes(), target.limits()).status());

  const GpuNest blank;
  if (const auto* rowwise = kernel.As<Rowwise>())
    return CutRowwise(schedule, *rowwise, blank, given, stated, target);
  if (std::optional<Choice> ordered = ChooseOrdered(schedule, given, gpu))
    return CutOrdered(schedule, *std::move(ordered), given, stated, target);
  std::optional<Choice> staged;
  if (const auto* pairwise = kernel.As<Pairwise>()) {
    ASSIGN_OR_RETURN(staged, ChoosePairwise(schedule, *pairwise, blank, stated, target, gpu));
  } else if (staged = ChooseCoded(schedule, stated, gpu); !staged) {
    ASSIGN_OR_RETURN(staged, ChooseStaged(schedule, blank, stated, setting, gpu));
  }
  if (staged && !kernel.Is<Pairwise>() && !kernel.reduction()->siblings.empty())
    return Declined("products on tensor cores, or of many rows, run faster apart");
  Choice choice = staged ? *std::move(staged) : ChooseInPlace(schedule, blank, given, stated, gpu);
  Cuts cuts = JoinLevels(schedule, given, stated, choice, gpu);
  RETURN_IF_ERROR(SetLauncher(schedule, given.space(), cuts, target));

  GpuNest& nest = schedule.nest = std::move(choice.nest);
  FindEvenAxes(schedule, nest);
  LimitRunsOnGpu(schedule, nest);
  const int64_t shared_bytes =
      nest.is_staged() ? FinishStaged(schedule, stated, gpu, cuts) : FoldBytes(schedule, nest);
  ReportDelivery(nest, cuts);
  RETURN_IF_ERROR(SetLauncher(schedule, given.space(), cuts, target));
  if (nest.is_staged()) ChooseCluster(schedule);
  return CountWork(schedule, shared_bytes, target, gpu);
}

}  // namespace tilepool
