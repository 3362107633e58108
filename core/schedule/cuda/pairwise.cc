#include "core/schedule/cuda/pairwise.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"
#include "core/ir/rename.h"
#include "core/kernel/declined.h"
#include "core/schedule/cuda/delivery.h"
#include "core/schedule/cuda/drain.h"
#include "core/schedule/cuda/operands.h"
#include "core/schedule/cuda/scores.h"
#include "core/schedule/cuda/staged.h"
#include "core/schedule/setting.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr int64_t kMostDepth = 1024;
// Of any kernel but attention. Past these, a product that stores its results is faster.
constexpr int64_t kMostPairedDepth = 512;
constexpr double kMostPairedColumns = 512;
constexpr int64_t kMostPairedRanks = 128;
constexpr int64_t kMostStages = 3;
constexpr int64_t kMostDealtBatches = 64;
constexpr int64_t kLeastSplitSteps = 4;
constexpr size_t kMostScoreNodes = 256;  // They are unrolled for each of a thread's scores.
constexpr size_t kLightScoreNodes = 8;
// A thread's share of a stage is unrolled. With 512 guarded loads, NVRTC takes minutes.
constexpr int64_t kMostGatheredElements = 128;

// Under wgmma: the barriers, and then each stage's key numbers.
int64_t TailBytesOf(const GpuNest& nest, const GpuStaging& staging, int64_t stages) {
  return tile::PairwiseBarrierBytes(stages) +
         (stages * std::ssize(staging.key_numbers) * ProductOn(nest.block, nest.reduced) * 4);
}

// The queries, each stage of keys and values, and what follows those in shared memory.
int64_t SharedBytesOf(const Kernel& kernel, const GpuNest& nest, const GpuStaging& staging,
                      int64_t stages) {
  int64_t bytes = SaturatingMultiply(stages, BytesOf(nest, staging.columns()));
  for (size_t i = 0; i + 1 < staging.operands.size(); ++i)
    bytes = SaturatingAdd(
        bytes, SaturatingMultiply(i % 2 == 0 ? 1 : stages, BytesOf(nest, staging.operands[i])));
  if (staging.columns().is_absent)
    return SaturatingAdd(bytes,
                         kernel.ranking() != nullptr ? SumsBytesOf(kernel, nest, staging) : 0);
  const int64_t drains = DrainBytesOf(kernel, nest, staging);
  const GpuLeaf& leaf = staging.about_leaf();
  if (leaf.has_fillers)
    return SaturatingAdd(bytes, (staging.result_map < 0 ? drains : 2 * drains) +
                                    TailBytesOf(nest, staging, std::min<int64_t>(stages, 1024)));
  GpuOperand weights = staging.rows();
  weights.depth = nest.reduced;
  return std::max(SaturatingAdd(bytes, leaf.on_tensor_cores ? 0 : BytesOf(nest, weights)), drains);
}

// Whether the values are the keys of `operand`, and a block has them whole, as it has those.
bool AreKeysOf(GpuSchedule& schedule, const GpuNest& nest, NodeId values, const GpuOperand& keys) {
  const GpuOperand& layout = nest.staging().columns();
  Graph& graph = schedule.graph;
  if (layout.by_depth || !keys.by_depth || layout.dtype != keys.dtype || layout.axes.size() != 1 ||
      keys.depth.size() != 1)
    return false;
  const int column = layout.axes[0];
  const int depth = keys.depth[0];
  return graph.axes()[column].IsLike(graph.axes()[depth]) &&
         nest.block[column] == nest.block[depth] &&
         RenameAxis(graph, values, column, depth) == keys.node;
}

// Lets the values use the stage of keys that they equal. Returns whether a second sum's can.
bool ShareStages(GpuSchedule& schedule, const Stated& stated, GpuNest& nest) {
  GpuStaging& staging = nest.staging();
  const auto find = [&](NodeId values) -> std::optional<int> {
    for (const int axis : staging.columns().axes) {
      if (stated.outermost[axis] > 0 && stated.box[axis] < schedule.graph.axes()[axis].extent)
        return std::nullopt;
    }
    for (int keys = 1; keys + 1 < std::ssize(staging.operands); keys += 2) {
      if (AreKeysOf(schedule, nest, values, staging.operands[keys])) return keys;
    }
    return std::nullopt;
  };
  staging.operands.back().same_as = find(staging.columns().node);
  const std::vector<NodeId>& siblings = schedule.kernel->reduction()->siblings;
  if (siblings.empty()) return true;
  staging.sibling_keys = find(siblings.front()).value_or(0);
  return staging.sibling_keys > 0;
}

// How many batches' keys and values fill half of the L2 cache.
int64_t BatchesInCache(const Kernel& kernel, const GpuNest& nest, const Gpu& gpu) {
  const GpuStaging& staging = nest.staging();
  int64_t step_bytes = BytesOf(nest, staging.columns());
  for (size_t keys = 1; keys + 1 < staging.operands.size(); keys += 2)
    step_bytes += BytesOf(nest, staging.operands[keys]);
  const int64_t steps = CeilDivide(ProductOn(NominalExtents(kernel), nest.reduced),
                                   ProductOn(nest.block, nest.reduced));
  return std::clamp<int64_t>(gpu.cache_bytes / 2 / step_bytes / steps, 1, kMostDealtBatches);
}

// Whether a score takes few registers. Under wgmma, loads that all keys or all rows share take few.
bool IsLight(const Graph& graph, const GpuStaging& staging) {
  if (!staging.about_leaf().has_fillers)
    return graph.Reach({staging.score}).size() <= kLightScoreNodes;
  const AxisSet keys = SetOf(staging.columns().depth);
  const auto is_given = [&](NodeId id) {
    return (graph[id].axes & keys) == 0 || std::ranges::count(staging.key_numbers, id) > 0;
  };
  const std::vector<NodeId> nodes = graph.Reach({staging.score}, is_given);
  return std::cmp_less_equal(std::ranges::count_if(nodes, std::not_fn(is_given)), kLightScoreNodes);
}

// A plane has all of its block's columns, and all of the depth. Planes share out the rows, and
// where those are too few, the keys. Stated edges hold as far as registers and shared memory go.
class PairwiseSizer {
 public:
  PairwiseSizer(GpuSchedule& schedule, GpuNest& nest, GpuStaging& staging, const Stated& stated)
      : schedule_(schedule),
        nest_(nest),
        staging_(staging),
        stated_(stated),
        rows_(staging.rows().axes),
        columns_(staging.columns().axes),
        extents_(NominalExtents(kernel_)),
        leaf_(staging.about_leaf()),
        least_keys_(leaf_.has_fillers || (!leaf_.on_tensor_cores && !staging.operands[1].by_depth)
                        ? 32
                        : 16) {
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      if (stated.box[axis] > 0) extents_[axis] = std::min(extents_[axis], stated.box[axis]);
    }
    for (GpuOperand& operand : staging.operands)
      operand.least_width = static_cast<int>(least_rows_);
    staging.operands.back().least_width = kChunkColumns;
  }

  // Returns whether a block fits in `room` bytes of shared memory. With `light`, neither the
  // scores nor the stages' lines need many registers.
  bool Run(bool light, int64_t room) {
    Limits limits = {.columns = leaf_.on_tensor_cores ? 256 : 32 * nest_.lanes};
    Fill(limits);
    // A thread has at most 128 sums, and at most half as many scores.
    const int64_t columns = WidthOf(nest_, staging_.columns());
    const bool tall =
        leaf_.on_tensor_cores && !leaf_.has_fillers && columns <= 128 && pairwise_.dots.size() == 1;
    limits.plane_rows = StatedEdge(rows_, stated_.planes,
                                   tall && light && ProductOn(extents_, rows_) >= 128 ? 32 : 16);
    limits.plane_rows =
        std::clamp<int64_t>(limits.plane_rows, least_rows_, tall ? 32 : least_rows_);
    limits.rows = std::min(StatedEdge(rows_, stated_.box, limits.plane_rows * leaf_.usual_planes),
                           limits.plane_rows * leaf_.most_planes);
    const int64_t sums = columns * limits.plane_rows / least_rows_;
    if (limits.plane_rows > least_rows_) {
      limits.plane_keys = sums > 128 ? 32 : 64;
    } else {
      const int64_t all_sums = sums * (staging_.sibling_score ? 2 : 1);
      limits.plane_keys = leaf_.on_tensor_cores && all_sums <= 128 ? 128 : 64;
    }
    // So long a walk is summed in stretches, which takes registers.
    const bool is_tight = columns > 64 && ProductOn(extents_, nest_.reduced) > (1 << 16);
    limits.keys =
        StatedEdge(nest_.reduced, stated_.box, leaf_.has_fillers && light && !is_tight ? 128 : 64);
    // A filler has one key.
    if (!staging_.key_numbers.empty())
      limits.keys = std::min<int64_t>(limits.keys, leaf_.threads());
    limits.sharers = leaf_.most_planes;

    const int64_t stages = leaf_.has_fillers && !stated_.stages ? 2 : 1;
    for (Fill(limits); SharedBytesOf(kernel_, nest_, staging_, stages) > room; Fill(limits)) {
      if (!Shrink(limits)) return SharedBytesOf(kernel_, nest_, staging_, 1) <= room;
    }
    return true;
  }

  // Whether each sum has a stage of values, and registers.
  [[nodiscard]] bool HasAllValues() const {
    return has_all_values_ && (!staging_.sibling_score || staging_.plane_columns <= 128);
  }

  Choice Finish(const Gpu& gpu) {
    // Two cubes of four warps have all the registers that their threads can.
    const bool pairs =
        !leaf_.has_fillers && staging_.planes <= 4 &&
        SharedBytesOf(kernel_, nest_, staging_, stated_.stages.value_or(1)) <= SharedRoomOf(gpu, 2);
    nest_.resident = pairs ? 2 : 1;
    Choice choice{.outer = nest_.block,
                  .planes = OptionalEdges(kernel_.rank()),
                  .units = OptionalEdges(kernel_.rank())};
    for (const int axis : Members(pairwise_.depth_axes | RankAxes())) choice.outer[axis] = 0;
    TakePart(nest_.block, rows_, staging_.plane_rows, choice.planes);
    TakePart(nest_.block, nest_.reduced, Keys() / staging_.sharers, choice.planes);
    choice.splits = std::min(int64_t{gpu.multiprocessors} * nest_.resident /
                                 BlocksOn(kernel_, nest_.block, nest_.results),
                             BlocksOn(kernel_, nest_.block, nest_.reduced) / kLeastSplitSteps);
    choice.nest = nest_;
    return choice;
  }

 private:
  // The most that there may be of each. All are powers of two.
  struct Limits {
    int64_t columns = 1;
    int64_t rows = 1;
    int64_t keys = 1;
    int64_t plane_rows = 64;
    int64_t plane_keys = 64;
    int64_t sharers = 1;
  };

  [[nodiscard]] int64_t Keys() const { return ProductOn(nest_.block, nest_.reduced); }

  [[nodiscard]] AxisSet RankAxes() const {
    return kernel_.ranking() != nullptr ? kernel_.ranking()->axes() : 0;
  }

  // The points that `edges` give `axes`, or `otherwise` if they cut none of them.
  [[nodiscard]] int64_t StatedEdge(const AxisOrder& axes, const OptionalEdges& edges,
                                   int64_t otherwise) const {
    if (std::ranges::none_of(axes, [&](int axis) { return edges[axis] > 0; })) return otherwise;
    int64_t points = 1;
    for (const int axis : axes)
      points = SaturatingMultiply(points,
                                  PowerOfTwoFrom(edges[axis] > 0 ? edges[axis] : extents_[axis]));
    return PowerOfTwoFrom(points);
  }

  // Padding goes on the outermost axis, where a leaf can leave it out.
  void Cover(const AxisOrder& axes, int64_t least, int64_t most) {
    DoubleBlock(nest_.block, extents_, axes, 1, std::max(least, most));
    while (!axes.empty() && ProductOn(nest_.block, axes) < least) nest_.block[axes.front()] *= 2;
  }

  // Makes the largest block and planes that `limits` allow.
  void Fill(const Limits& limits) {
    nest_.block.assign(kernel_.rank(), 1);
    for (const int axis : Members(pairwise_.depth_axes | RankAxes()))
      nest_.block[axis] = PowerOfTwoFrom(kernel_.graph.axes()[axis].extent);
    for (const GpuOperand& operand : staging_.operands) {
      if (operand.is_absent) continue;
      int64_t& edge = nest_.block[LineAxisOf(operand)];
      edge = std::max<int64_t>(edge, nest_.lanes);
    }
    if (!columns_.empty()) nest_.block[columns_.back()] = nest_.lanes;
    for (size_t dot = 0; dot < pairwise_.dots.size(); ++dot)
      Cover(staging_.operands[2 * dot].depth, int64_t{2} * nest_.lanes, 0);
    Cover(columns_, kChunkColumns, limits.columns);
    Cover(rows_, least_rows_, limits.rows);

    const int64_t rows = WidthOf(nest_, staging_.rows());
    const int64_t tiles = CeilDivide(rows, limits.plane_rows);
    Cover(nest_.reduced, least_keys_, 0);
    const int64_t plane_keys = std::max(StatedEdge(nest_.reduced, stated_.planes, 0), least_keys_);
    const int64_t most_sharers =
        std::max<int64_t>((stated_.has_planes ? limits.sharers : leaf_.usual_planes) / tiles, 1);
    const bool shares = pairwise_.has_values() &&
                        (!stated_.has_planes || StatedEdge(nest_.reduced, stated_.planes, 0) > 0);
    Cover(nest_.reduced, least_keys_,
          std::min(limits.keys, limits.plane_keys * (shares ? most_sharers : 1)));
    const int64_t sharers = std::clamp<int64_t>(Keys() / std::min(plane_keys, limits.plane_keys), 1,
                                                shares ? most_sharers : 1);

    staging_.plane_rows = static_cast<int>(rows / tiles);
    staging_.plane_columns = static_cast<int>(WidthOf(nest_, staging_.columns()));
    staging_.sharers = static_cast<int>(sharers);
    staging_.planes = static_cast<int>(tiles * sharers);
    nest_.threads = staging_.planes * leaf_.threads();
    if (leaf_.has_fillers && pairwise_.use == Pairwise::Use::kWeights)
      has_all_values_ = ShareStages(schedule_, stated_, nest_);
  }

  // Halves what is missed least. Returns false if nothing can be.
  bool Shrink(Limits& limits) const {
    const int64_t rows = WidthOf(nest_, staging_.rows());
    if (Keys() > 32 || (Keys() > least_keys_ && rows == least_rows_)) {
      limits.keys = Keys() / 2;
    } else if (rows > least_rows_) {
      limits.rows = rows / 2;
    } else if (staging_.plane_columns > kChunkColumns) {
      limits.columns = staging_.plane_columns / 2;
    } else {
      return false;
    }
    return true;
  }

  GpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  const Pairwise& pairwise_ = std::get<Pairwise>(kernel_.family);
  GpuNest& nest_;
  GpuStaging& staging_;
  const Stated& stated_;
  const AxisOrder& rows_;
  const AxisOrder& columns_;
  std::vector<int64_t> extents_;  // Of a cube's box.
  const GpuLeaf& leaf_;
  const int64_t least_rows_ = leaf_.least_rows;
  const int64_t least_keys_;  // Of a plane.
  bool has_all_values_ = true;
};

absl::Status CheckLimits(const Kernel& kernel, const Graph& graph, const Pairwise& pairwise) {
  const bool is_attention = pairwise.use == Pairwise::Use::kSoftmax;
  for (const Pairwise::Dot& dot : pairwise.dots) {
    int64_t depth = 1;
    for (const int axis : Members(dot.depth_axes))
      depth = SaturatingMultiply(depth, PowerOfTwoFrom(graph.axes()[axis].extent));
    if (depth > kMostDepth) return Declined("a dot product has over 1,024 terms");
    if (depth > kMostPairedDepth && !is_attention)
      return Declined("a dot product has over 512 terms");
  }
  if (pairwise.use == Pairwise::Use::kWeights &&
      graph.Volume(pairwise.column_axes) > kMostPairedColumns)
    return Declined("the values have over 512 columns");
  const Ranking* ranking = kernel.ranking();
  if (ranking != nullptr && graph.axes()[ranking->rank_axis].extent > kMostPairedRanks)
    return Declined("over 128 ranks are read");
  if (std::ranges::count(graph.axes(), 0, &GraphAxis::extent) > 0)
    return Declined("an axis is empty");
  if (graph.Reach({pairwise.score, pairwise.reduction.kept}).size() > kMostScoreNodes)
    return Declined("a score has over 256 operations");
  return absl::OkStatus();
}

// Whether a thread would gather too much of a window, as a convolution's of few rows does.
bool GathersTooMuch(const GpuNest& nest) {
  return std::ranges::any_of(nest.staging().operands, [&](const GpuOperand& operand) {
    const bool is_copied = operand.coded || (operand.plain && operand.plain->conditions.empty());
    return !operand.is_absent && !is_copied && operand.depth.size() > 1 &&
           WidthOf(nest, operand) * ProductOn(nest.block, operand.depth) >
               kMostGatheredElements * nest.threads;
  });
}

}  // namespace

absl::StatusOr<Choice> ChoosePairwise(GpuSchedule& schedule, const Pairwise& pairwise, GpuNest nest,
                                      const Stated& stated, const Target& target, const Gpu& gpu) {
  const Kernel& kernel = *schedule.kernel;
  const Graph& graph = schedule.graph;
  if (stated.uncut) return Declined("the stated partitioning has no cubes");
  RETURN_IF_ERROR(CheckLimits(kernel, graph, pairwise));
  if (!SuitsWgmma(graph, pairwise) && stated.leaf == Leaf::kWgmma)
    return Declined("the stated leaf takes only products and weighted sums");
  if (!ChoosePairwiseOperands(schedule, pairwise, stated, gpu, nest) || !nest.is_staged()) {
    return absl::FailedPreconditionError(
        absl::StrFormat("on %s the %s leaf is for attention whose operands are 16-bit floats",
                        target.name, NameOf(stated.leaf)));
  }
  GpuStaging& staging = nest.staging();
  if (pairwise.sibling_score && !staging.about_leaf().has_fillers)
    return Declined("only wgmma has the registers for two sums");
  if (const Ranking* ranking = kernel.ranking())
    staging.ranks = MostOf(graph.axes()[ranking->rank_axis]);
  BoundWalk(schedule, nest, staging);
  PrepareScores(schedule, pairwise, staging);
  const bool light = (staging.scores_in_bits || IsLight(graph, staging)) &&
                     stated.delivery != Delivery::kSync && staging.operands[1].plain &&
                     staging.columns().plain;
  PairwiseSizer sizer(schedule, nest, staging, stated);
  const bool fits = sizer.Run(light, gpu.shared_bytes_per_cube);
  if (!sizer.HasAllValues())
    return Declined("a second sum's values must be a dot's keys, and have at most 128 columns");
  if (fits && !stated.NeedsTensorCores() && GathersTooMuch(nest))
    return Declined("each thread would gather over 128 elements of a window");
  if (fits) return sizer.Finish(gpu);
  if (!stated.NeedsTensorCores()) return Declined("its tiles do not fit shared memory");
  return TooMuchSharedMemory(SharedBytesOf(kernel, nest, staging, 1), target, gpu);
}

int64_t ChoosePairwiseStages(GpuSchedule& schedule, const Stated& stated, const Gpu& gpu) {
  const Kernel& kernel = *schedule.kernel;
  const GpuNest& nest = schedule.nest;
  GpuStaging& staging = schedule.nest.staging();
  int64_t stages = stated.stages.value_or(kMostStages);
  while (!stated.stages && stages > 1 &&
         SharedBytesOf(kernel, nest, staging, stages) > SharedRoomOf(gpu, nest.resident))
    --stages;
  const int64_t spare = gpu.shared_bytes_per_cube - SharedBytesOf(kernel, nest, staging, stages);
  if (UsesTma(stated, staging) && spare >= DrainBytesOf(kernel, nest, staging))
    TryStoringByTma(schedule);
  const int64_t bytes = SharedBytesOf(kernel, nest, staging, stages);
  if (bytes > gpu.shared_bytes_per_cube) return bytes;
  staging.stages = static_cast<int>(stages);
  if (staging.about_leaf().has_fillers) {
    staging.fillers = staging.about_leaf().warps;  // Registers change hands between whole planes.
    staging.barriers_offset = static_cast<int>(bytes - TailBytesOf(nest, staging, stages));
    // Bounded walks differ in length.
    const Launcher& launcher = schedule.launcher;
    if (schedule.bounds && launcher.partials() == 0 && !launcher.partitioning().cuts().grid)
      staging.dealt_batches = BatchesInCache(kernel, nest, gpu);
    staging.registers = SplitRegisters(staging);
  }
  return bytes;
}

}  // namespace tilepool
