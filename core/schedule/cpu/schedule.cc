#include "core/schedule/cpu/schedule.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/schedule/cpu/preparable.h"

namespace tilepool {

const InPlace* CpuSchedule::decoder() const {
  const auto* in_place = std::get_if<InPlace>(&main_loop);
  return in_place != nullptr && in_place->repeats > 0 ? in_place : nullptr;
}

Scratch ScratchOf(const CpuSchedule& schedule, int workers) {
  const Launcher& launcher = schedule.launcher;
  const int64_t cubes = std::min(
      launcher.grid(), std::max(launcher.stream_k_cubes(), launcher.tiles() * launcher.splits()));
  const int64_t sums = SaturatingMultiply(schedule.accumulators, schedule.accumulator_bytes);
  const bool split = launcher.partials() > 0;
  // A scan's second pass reads the partial sums, and has accumulators of its own.
  const bool has_own = !split || schedule.kernel->Is<Scan>();
  const int64_t own = SaturatingMultiply(sums, schedule.spare_accumulators + (has_own ? 1 : 0));
  Scratch scratch{.workers = static_cast<int>(std::min<int64_t>(workers, cubes)),
                  .worker_bytes = SaturatingAdd(schedule.stage_bytes, own),
                  .partial_bytes = split ? sums : 0};
  scratch.total_bytes =
      SaturatingAdd(SaturatingMultiply(scratch.workers, scratch.worker_bytes),
                    SaturatingMultiply(launcher.partials(), scratch.partial_bytes));
  return scratch;
}

CpuSteps StepsOf(const CpuSchedule& schedule, int workers) {
  CpuSteps steps{.loops = schedule.loops,
                 .chain = schedule.chain,
                 .streams = schedule.streams,
                 .accumulator_elements = schedule.accumulator_elements,
                 .accumulator_bytes = schedule.accumulator_bytes,
                 .accumulators = schedule.accumulators,
                 .stretch = schedule.stretch,
                 .spare_accumulators = schedule.spare_accumulators,
                 .stage_bytes = schedule.stage_bytes,
                 .scratch = ScratchOf(schedule, workers)};
  const Graph& graph = schedule.graph;
  AxisSet depth = schedule.kernel->reduced_axes();
  if (const std::optional<WalkBounds>& bounds = schedule.bounds) {
    const AxisSet reads = graph[bounds->begin].axes | graph[bounds->end].axes;
    steps.bounds = {.axis = bounds->axis, .reads = reads};
    depth |= reads;
  }
  if (const auto* staging = std::get_if<Staging>(&schedule.main_loop)) {
    // Scales are staged with their operands, and may read any batch axis.
    if (staging->byte_groups)
      depth |= schedule.kernel->result_axes() & ~staging->product.row_axes &
               ~staging->product.column_axes;
    for (const Staging::Trim& trim : staging->trims) depth |= graph[trim.kept].axes;
    const auto operand = [&](NodeId id, AxisSet own) {
      return CpuSteps::Operand{.reads = graph[id].axes | depth,
                               .spans = graph[id].axes | depth | own};
    };
    steps.stages = {.rows = operand(staging->product.rows, staging->product.row_axes),
                    .columns = operand(staging->product.columns, staging->product.column_axes),
                    .columns_offset = staging->columns_offset,
                    .strip_offset = staging->strip_offset,
                    .preparable = FindPreparable(schedule, *staging)};
  }
  return steps;
}

}  // namespace tilepool
