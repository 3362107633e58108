#include "core/schedule/cuda/delivery.h"

#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"
#include "core/ir/analysis/flow.h"
#include "core/schedule/cuda/alignment.h"
#include "core/schedule/cuda/drain.h"
#include "core/schedule/cuda/operands.h"
#include "core/schedule/cuda/staged.h"
#include "core/schedule/cuda/tensor_map.h"

namespace tilepool {
namespace {

constexpr int64_t kMostFillers = 4;

// The bytes that cp.async can take at a time, or 0.
int AsyncAlignment(const GpuSchedule& schedule, const GpuNest& nest, const GpuOperand& operand) {
  const Kernel& kernel = *schedule.kernel;
  if (!operand.plain || kernel.reduction() == nullptr) return 0;
  // It pads with zeros, which only a sum can take.
  const bool pads = (kernel.reduced_axes() & ~nest.even) != 0;
  if (pads && kernel.Is<Contract>() && kernel.reduction()->monoid != Monoid::kSum) return 0;
  const int line = LineAxisOf(operand);
  const std::vector<Flow> flows =
      FlowsAlong(schedule.graph, line, Has(nest.aligned, line) ? nest.lanes : 0);
  const Node& load = schedule.graph[operand.plain->load];
  if (!flows[load.operands[0]].IsContiguous() ||
      !std::ranges::all_of(operand.plain->conditions,
                           [&](NodeId id) { return flows[id].IsUniform(); }))
    return 0;
  const int bytes =
      Alignment(schedule, nest, line).MultipleOf(load.index, load.dtype, load.operands[0]) * 16 /
      nest.lanes;
  return bytes >= 4 ? bytes : 0;
}

// The run of the width that a thread can load at once, or 0.
int TransposedWidth(const GpuSchedule& schedule, const GpuOperand& operand) {
  constexpr int kMostRun = 8;
  const GpuNest& nest = schedule.nest;
  if (!operand.width_first || !operand.plain || !schedule.kernel->Is<Contract>()) return 0;
  const int run = std::min(nest.lanes, kMostRun);
  const int axis = operand.axes.back();
  const Node& load = schedule.graph[operand.plain->load];
  const std::vector<Flow> flows = FlowsAlong(schedule.graph, axis, run);
  const GpuNest runs = {.lanes = run, .aligned = Only(axis)};
  const bool suits =
      nest.block[axis] >= run && schedule.launcher.size(axis) % run == 0 &&
      schedule.launcher.Edge(axis) % run == 0 && flows[load.operands[0]].IsContiguous() &&
      std::ranges::all_of(operand.plain->conditions,
                          [&](NodeId id) { return flows[id].IsUniform(); }) &&
      Alignment(schedule, runs, axis).MultipleOf(load.index, load.dtype, load.operands[0]) == run;
  return suits ? run : 0;
}

// With one plane, a cube that has several tiles can have a second, so that each one's drain
// overlaps the other's products. Those must be short enough never to be cut.
bool MayAlternate(const GpuSchedule& schedule) {
  constexpr int64_t kMostAlternatingSteps = 256;
  const GpuNest& nest = schedule.nest;
  const Launcher& launcher = schedule.launcher;
  return nest.staging().planes == 1 && launcher.tiles() > launcher.grid() &&
         launcher.partials() == 0 && !schedule.bounds && nest.staging().stretch == 0 &&
         !nest.staging().Uses(Delivery::kSync) &&
         RegistersOfProduct(nest, nest.staging()) <= kRegistersAtLaunch &&
         BlocksOn(*schedule.kernel, nest.block, nest.reduced) <= kMostAlternatingSteps;
}

std::optional<TensorMap> OperandMap(const GpuSchedule& schedule, const GpuNest& nest,
                                    const GpuOperand& operand) {
  if (operand.alignment != 16 || !operand.plain || !operand.linear ||
      !operand.plain->conditions.empty() || operand.axes.empty() ||
      !std::ranges::all_of(operand.depth,
                           [&](int axis) { return EndsOnlyAtExtent(schedule, axis); }))
    return std::nullopt;
  const Node& load = schedule.graph[operand.plain->load];
  return MapOf(schedule, {.slot = load.index, .dtype = load.dtype, .position = load.operands[0]},
               nest.block, operand.by_depth ? operand.depth : operand.axes,
               operand.by_depth ? operand.axes : operand.depth);
}

}  // namespace

void ChooseDeliveries(const GpuSchedule& schedule, const Stated& stated, const Gpu& gpu,
                      const GpuNest& nest, GpuStaging& staging, GpuLaunch& launch) {
  for (GpuOperand& operand : staging.operands)
    operand.transposed_width = TransposedWidth(schedule, operand);
  if (stated.delivery == Delivery::kSync || gpu.architecture < kFirstWithAsyncCopies) return;
  for (GpuOperand& operand : staging.operands) {
    if (operand.same_as) continue;
    operand.alignment = AsyncAlignment(schedule, nest, operand);
    if (operand.alignment == 0 || !operand.plain) continue;
    operand.delivery = Delivery::kAsync;
    operand.linear = IsLinear(schedule.graph, schedule.graph[operand.plain->load].operands[0]);
    if (UsesTma(stated, staging)) operand.map = AddMap(OperandMap(schedule, nest, operand), launch);
    if (operand.map >= 0) operand.delivery = Delivery::kTma;
  }
  for (GpuOperand& operand : staging.operands) {
    if (operand.same_as) operand.delivery = staging.operands[*operand.same_as].delivery;
  }
}

RegisterSplit SplitRegisters(const GpuStaging& staging) {
  if (staging.planes != 2) return {};
  int filler = staging.Uses(Delivery::kAsync) ? 72 : kLeastFillerRegisters;
  // Dealing takes a few more, which planes can spare if they have one dot.
  if (staging.dealt_batches > 0 && staging.operands.size() == 3) filler = std::max(filler, 56);
  if (staging.Uses(Delivery::kSync)) filler = 120;
  return {.at_launch = kRegistersAtLaunch, .filler = filler, .plane = PlaneRegistersBeside(filler)};
}

int64_t ChooseStages(GpuSchedule& schedule, const Stated& stated, const Gpu& gpu) {
  GpuNest& nest = schedule.nest;
  GpuStaging& staging = nest.staging();
  const auto all_are = [&](Delivery delivery) {
    return std::ranges::count(staging.operands, delivery, &GpuOperand::delivery) == 2;
  };

  const int64_t step_bytes = StepBytesOf(nest, staging);
  if (staging.about_leaf().has_fillers && MayAlternate(schedule) &&
      (stated.stages.value_or(2) * step_bytes) +
              (2 * DrainBytesOf(*schedule.kernel, nest, staging)) + kStageAlignment <=
          gpu.shared_bytes_per_cube) {
    staging.alternates = true;
    staging.planes *= 2;
    nest.threads *= 2;
  }
  const int64_t chunks = DrainBytesOf(*schedule.kernel, nest, staging);
  if (!staging.about_leaf().has_fillers) {
    const int64_t room = SharedRoomOf(gpu, nest.resident);
    const int64_t least = 2 * step_bytes <= gpu.shared_bytes_per_cube ? 2 : 1;
    staging.stages = static_cast<int>(stated.stages.value_or(
        std::clamp<int64_t>(room / step_bytes, least, all_are(Delivery::kSync) ? 2 : 4)));
    staging.stages = static_cast<int>(std::min<int64_t>(staging.stages, staging.most_stages));
    return std::max(staging.stages * step_bytes, chunks);
  }

  // Lines that go through registers need all the fillers there can be.
  // So do planes that want their registers, which change hands only between whole planes.
  const int registers = RegistersOfProduct(nest, staging);
  const bool wants_registers = staging.planes == 2 && registers >= kRegistersAtLaunch;
  int64_t fillers =
      stated.fillers.value_or(all_are(Delivery::kTma) && !wants_registers ? 1 : kMostFillers);
  const bool needs_registers = staging.planes == 2 && registers > kRegistersAtLaunch;
  if (staging.Uses(Delivery::kSync) || needs_registers) fillers = kMostFillers;
  staging.fillers = static_cast<int>(PowerOfTwoFrom(std::min(fillers, kMostFillers)));
  if (needs_registers || (wants_registers && fillers >= kMostFillers && all_are(Delivery::kTma)))
    staging.registers = SplitRegisters(staging);
  constexpr int64_t kMostStages = 8;
  const int64_t room =
      gpu.shared_bytes_per_cube - (kBarrierPairBytes * stated.stages.value_or(kMostStages));
  // Stores by TMA need twice the room of chunks, and give way to stated stages.
  if (UsesTma(stated, staging) && (stated.stages.value_or(1) * step_bytes) + (2 * chunks) <= room)
    TryStoringByTma(schedule);
  const int64_t drains = staging.result_map >= 0 ? 2 * chunks : chunks;
  staging.stages = static_cast<int>(
      stated.stages.value_or(std::clamp<int64_t>((room - drains) / step_bytes, 1, kMostStages)));
  staging.stages = static_cast<int>(std::min<int64_t>(staging.stages, staging.most_stages));
  staging.barriers_offset = static_cast<int>((staging.stages * step_bytes) + drains);
  return staging.barriers_offset + (kBarrierPairBytes * staging.stages);
}

}  // namespace tilepool
