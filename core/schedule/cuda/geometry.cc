#include "core/schedule/cuda/geometry.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"
#include "core/schedule/cost.h"
#include "core/schedule/cuda/choice.h"
#include "core/schedule/cuda/operands.h"
#include "core/schedule/cuda/ordered.h"
#include "core/schedule/cuda/staged.h"

namespace tilepool {
namespace {

constexpr int64_t kLargestNarrow = int64_t{1} << 30;
constexpr int64_t kMostSteps = int64_t{1} << 62;
constexpr int kMostResident = 16;
constexpr double kLatencyCycles = 500;

bool IsLineAxis(const GpuNest& nest, int axis) {
  if (!nest.is_staged())
    return axis == nest.in_place().line_axis || axis == nest.in_place().cross_axis;
  if (nest.staging().skips_stages) return axis == nest.reduced.back();
  const AxisOrder& columns = nest.staging().columns().axes;
  return (!columns.empty() && axis == columns.back()) ||
         std::ranges::any_of(nest.staging().operands, [&](const GpuOperand& operand) {
           return !operand.is_absent && LineAxisOf(operand) == axis;
         });
}

// `lengths` by axis, with those of a chain all on its line axis.
std::vector<int64_t> Flattened(std::vector<int64_t> lengths, const GpuNest& nest) {
  for (const int axis : nest.chain() | std::views::drop(1))
    lengths[nest.in_place().line_axis] =
        SaturatingMultiply(lengths[nest.in_place().line_axis], std::exchange(lengths[axis], 1));
  return lengths;
}

std::vector<int64_t> SizesOf(const Launcher& launcher) {
  std::vector<int64_t> sizes(launcher.rank());
  for (int axis = 0; axis < launcher.rank(); ++axis) sizes[axis] = launcher.size(axis);
  return sizes;
}

// The most that one share has of each axis.
std::vector<int64_t> LargestShare(const Launcher& launcher) {
  std::vector<int64_t> share = SizesOf(launcher);
  for (int axis = 0; axis < launcher.rank(); ++axis) {
    const int64_t pieces =
        axis < launcher.result_rank() ? 1 : CeilDivide(launcher.Count(axis), launcher.Runs(axis));
    share[axis] = std::min(share[axis], SaturatingMultiply(pieces, launcher.Edge(axis)));
  }
  return share;
}

int64_t BlocksIn(const std::vector<int64_t>& share, const GpuNest& nest, const AxisOrder& axes) {
  int64_t blocks = 1;
  for (const int axis : axes)
    blocks =
        SaturatingMultiply(blocks, std::max<int64_t>(CeilDivide(share[axis], nest.block[axis]), 1));
  return blocks;
}

// The cycles that one cube's step takes of its multiprocessor. It only sizes the first slice.
double StepCycles(const GpuSchedule& schedule, const GpuNest& nest, const Gpu& gpu) {
  if (nest.is_staged()) {
    // The rows meet every element of the other stages.
    int64_t points = 0;
    for (const GpuOperand& operand : nest.staging().operands | std::views::drop(1))
      points += WidthOf(nest, operand) * ProductOn(nest.block, operand.depth);
    const GpuLeaf& leaf = nest.staging().about_leaf();
    const int products_per_cycle = leaf.speed * (leaf.on_tensor_cores ? nest.lanes : 1);
    return static_cast<double>(points * WidthOf(nest, nest.staging().rows())) /
           (nest.lanes == 2 ? 2 : products_per_cycle);
  }
  double points = 1;
  // An order's ranks and a tally's bins are not gone through for each term.
  const Kernel& kernel = *schedule.kernel;
  const bool is_one_row = kernel.Is<Order>() || kernel.Is<Tally>();
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (!is_one_row || axis == nest.in_place().line_axis)
      points *= static_cast<double>(nest.block[axis]);
  }
  if (const int64_t ranks = nest.in_place().ranks; ranks > 0)
    points += static_cast<double>(ranks) * std::log2(ranks);
  const LineCost cost(schedule, nest.in_place().line_axis, nest.lanes);
  const double bytes_per_cycle = static_cast<double>(gpu.memory_bytes_per_second) /
                                 static_cast<double>(gpu.clock_hertz) / gpu.multiprocessors;
  const double instructions = cost.Of(schedule.kernel->TermRoots()) +
                              (schedule.kernel->reduction() != nullptr ? 0 : cost.OfStore());
  return points * std::max(instructions / 64, 8 / std::max(bytes_per_cycle, 1.0));
}

// The sums that a cube puts aside for one block: after its threads have folded them, or before.
int64_t RecordBytes(const GpuSchedule& schedule, const GpuNest& nest, bool folded) {
  const Kernel& kernel = *schedule.kernel;
  if (kernel.Is<Scan>() || kernel.Is<Order>()) return OrderedRecordBytes(kernel, nest);
  if (kernel.reduction() == nullptr) return 0;
  if (nest.is_staged())
    return SumsBytesOf(kernel, nest, nest.staging()) * (folded ? 1 : nest.staging().sharers);
  int64_t totals = ProductOn(nest.block, nest.results);
  if (!folded) {
    totals = int64_t{nest.threads} * nest.lanes;
    for (const int axis : nest.results) totals *= nest.in_place().repeats[axis];
  }
  return totals * schedule.BitsOfTotal(*kernel.reduction()) / 8;
}

// Among the kernel's arguments.
std::vector<int> PlacesOfScalars(const GpuSchedule& schedule) {
  std::vector<int> places;
  for (auto place = std::ssize(schedule.kernel->slots); const NodeId id : schedule.Parameters()) {
    if (schedule.graph[id].op == Op::kScalar) places.push_back(static_cast<int>(place));
    ++place;
  }
  return places;
}

}  // namespace

void FindEvenAxes(const GpuSchedule& schedule, GpuNest& nest) {
  const Launcher& launcher = schedule.launcher;
  const std::vector<int64_t> sizes = Flattened(SizesOf(launcher), nest);
  std::vector<int64_t> edges = SizesOf(launcher);
  for (int axis = 0; axis < schedule.kernel->rank(); ++axis) {
    if (launcher.IsCut(axis)) edges[axis] = launcher.Edge(axis);
  }
  edges = Flattened(std::move(edges), nest);
  const auto is_dynamic = [&](int axis) { return schedule.graph.axes()[axis].is_dynamic(); };

  nest.aligned = nest.whole_lines = nest.even = 0;
  for (int axis = 0; axis < schedule.kernel->rank(); ++axis) {
    // On other axes, nothing must follow the size that need not.
    const bool has_lines = IsLineAxis(nest, axis);
    const auto divides = [&](int64_t piece) {
      return edges[axis] % piece == 0 && sizes[axis] % piece == 0;
    };
    if (has_lines && (edges[axis] == sizes[axis] || edges[axis] % nest.lanes == 0))
      nest.aligned |= Only(axis);
    if (has_lines && divides(nest.lanes)) nest.whole_lines |= Only(axis);
    const bool dynamic = is_dynamic(axis) || (std::ranges::any_of(nest.chain(), is_dynamic) &&
                                              axis == nest.chain().front());
    if (sizes[axis] > 0 && divides(nest.block[axis]) && (!dynamic || nest.block[axis] == 1))
      nest.even |= Only(axis);
  }
}

absl::Status CountWork(GpuSchedule& schedule, int64_t shared_bytes, const Target& target,
                       const Gpu& gpu) {
  if (shared_bytes > gpu.shared_bytes_per_cube)
    return TooMuchSharedMemory(shared_bytes, target, gpu);
  GpuNest& nest = schedule.nest;
  const Launcher& launcher = schedule.launcher;
  GpuLaunch& launch = schedule.launch;
  const std::vector<int64_t> share = Flattened(LargestShare(launcher), nest);
  const int64_t shares = launcher.tiles() * launcher.splits();
  schedule.tiling = Tiling::Of(launcher);
  schedule.tiling.revisits = schedule.kernel->Is<Scan>();
  GpuPass pass{.threads = nest.threads,
               .shared_bytes = static_cast<int>(shared_bytes),
               .cubes = schedule.tiling.counts.cubes,
               .blocks = BlocksIn(share, nest, nest.results),
               .steps = BlocksIn(share, nest, nest.reduced)};
  const int64_t blocks = pass.blocks;
  if (nest.is_staged()) {
    pass.threads += nest.staging().fillers * kWarpThreads;
    pass.registers = nest.staging().registers.at_launch;
    pass.members = nest.staging().members();
    pass.blocks /= pass.members;
    pass.deals = nest.staging().dealt_batches > 0;
  }
  const int64_t stretch = nest.is_staged() ? nest.staging().stretch : 0;
  pass.one_wave = stretch > 0;
  pass.turns = std::max<int64_t>(CeilDivide(shares, std::max<int64_t>(pass.cubes, 1)), 1);
  if (launcher.shared_axis() >= 0) ++pass.turns;  // A run may start and end within a tile.

  // Kernels find where a run starts in 64 bits.
  int64_t largest = std::max(pass.blocks, pass.steps);
  for (int axis = schedule.kernel->result_rank; axis < schedule.kernel->rank(); ++axis)
    largest = std::max(largest, SaturatingMultiply(launcher.Runs(axis), launcher.Count(axis)) / 2);
  const int64_t shared_steps =
      launcher.shared_axis() >= 0 ? launcher.Count(launcher.shared_axis()) : 1;
  largest = std::max(
      largest, SaturatingMultiply(launcher.stream_k_cubes(), launcher.tiles() * shared_steps));
  const std::vector<int64_t> sizes = Flattened(SizesOf(launcher), nest);
  for (const int64_t size : sizes) largest = std::max(largest, size - 1);
  if (largest >= kMostSteps - 1 && launcher.tiles() > 0) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "the kernel has more than the %d steps that %s can count", kMostSteps, target.name));
  }
  nest.narrow =
      std::max({shares, pass.blocks, pass.steps}) <= kLargestNarrow &&
      std::ranges::all_of(sizes, [](int64_t size) { return size <= kLargestNarrow; }) &&
      std::ranges::all_of(SizesOf(launcher), [](int64_t size) { return size <= kLargestNarrow; });

  const int resident =
      nest.is_staged()
          ? nest.resident
          : std::clamp(gpu.threads_per_multiprocessor / 2 / pass.threads, 1, kMostResident);
  launch.wave = std::max(gpu.multiprocessors * resident / pass.members, 1);
  pass.step_cycles =
      std::max(StepCycles(schedule, nest, gpu) * resident, nest.is_staged() ? 1 : kLatencyCycles);
  launch.passes = {pass};
  launch.scalars = PlacesOfScalars(schedule);
  if (launcher.partials() > 0) {
    const GpuPass merge{
        .threads = nest.threads,
        .members = nest.is_staged() ? nest.staging().merge_members : 1,
        .shared_bytes = static_cast<int>(nest.is_staged() && !nest.staging().columns().is_absent
                                             ? DrainBytesOf(*schedule.kernel, nest, nest.staging())
                                             : shared_bytes),
        .cubes = launcher.tiles(),
        .blocks = blocks,
        .step_cycles = 8 * kLatencyCycles};
    launch.passes.push_back(schedule.tiling.revisits ? pass : merge);
    launch.partials_bytes =
        RoundUp(SaturatingMultiply(SaturatingMultiply(launcher.partials(), blocks),
                                   RecordBytes(schedule, nest, true)),
                128);
  }
  // A block that may take a millisecond can be cut short.
  const double block_seconds =
      pass.step_cycles * static_cast<double>(pass.steps) / static_cast<double>(gpu.clock_hertz);
  if (stretch > 0 || (pass.steps > 1 && block_seconds > 1e-3 &&
                      !(nest.is_staged() && nest.staging().alternates))) {
    const int64_t waiting =
        stretch > 0 ? std::bit_width(static_cast<uint64_t>((pass.steps - 1) / stretch)) : 0;
    launch.carry_bytes = (1 + waiting) * std::min(pass.cubes, launch.wave) * pass.members *
                         RecordBytes(schedule, nest, false);
  }
  schedule.cost = 1 + (1e9 * block_seconds * static_cast<double>(pass.blocks) *
                       static_cast<double>(CeilDivide(shares, launch.wave)));
  schedule.tiling.counts.turns = pass.turns;
  schedule.tiling.counts.blocks = blocks;
  return absl::OkStatus();
}

}  // namespace tilepool
