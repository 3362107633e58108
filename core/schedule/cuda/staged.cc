#include "core/schedule/cuda/staged.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"
#include "core/ir/analysis/flow.h"
#include "core/schedule/bounds.h"
#include "core/schedule/cost.h"
#include "core/schedule/cuda/operands.h"
#include "core/schedule/cuda/scales.h"

namespace tilepool {
namespace {

constexpr int kMostSharers = 8;
constexpr int kSpareRegisters = 40;  // That a thread needs besides its sums.

// A side this short gets more from streaming the other than from staging it.
bool IsSkinny(const Kernel& kernel, const Contraction& contraction) {
  const double rows = kernel.graph.TypicalVolume(contraction.row_axes);
  const double columns = kernel.graph.TypicalVolume(contraction.column_axes);
  return std::min(rows, columns) <= 4 || std::max(rows, columns) < 16 ||
         kernel.graph.TypicalVolume(kernel.reduced_axes()) < 4;
}

// Of one element of a stage, in products.
int64_t CostOfLoading(const GpuOperand& operand) {
  return operand.coded || operand.width_first ? 96 : 48;
}

class ProductSizer {
 public:
  ProductSizer(const GpuSchedule& schedule, GpuNest& nest, GpuStaging& staging,
               const Stated& stated, const Gpu& gpu)
      : schedule_(schedule),
        nest_(nest),
        staging_(staging),
        stated_(stated),
        gpu_(gpu),
        rows_(staging.rows().axes),
        columns_(staging.columns().axes),
        extents_(NominalExtents(kernel_)),
        element_bytes_(kLineBytes / nest.lanes),
        leaf_(staging.about_leaf()),
        least_depth_(leaf_.least_depth_bytes * 8 / BitsOf(staging.rows().dtype)),
        sum_room_((staging.group > 0 || element_bytes_ == 8 ? 2 : 1) *
                  (staging.columns().scale && !SharesScale(128) ? 2 : 1)) {}

  void ChooseBlock() {
    nest_.block.assign(kernel_.rank(), 1);
    nest_.block[columns_.back()] = nest_.lanes;
    for (const GpuOperand& operand : staging_.operands)
      nest_.block[LineAxisOf(operand)] = nest_.lanes;
    if (IsScaled()) nest_.block[nest_.reduced.back()] = staging_.group;
    if (IsCoded()) nest_.block[nest_.reduced.back()] = kPieceCodes;

    // Where the request says how stages or planes cut the cube's box, that box is the block.
    const bool binding =
        stated_.has_planes || stated_.stages ||
        std::ranges::any_of(nest_.reduced, [&](int axis) { return stated_.box[axis] > 0; });
    for (const AxisOrder* axes : {&rows_, &columns_, &std::as_const(nest_.reduced)}) {
      for (const int axis : *axes) {
        const int64_t inner = axes == &nest_.reduced ? 1 : stated_.planes[axis];
        if (stated_.box[axis] > 0) extents_[axis] = std::min(extents_[axis], stated_.box[axis]);
        const int64_t edge =
            binding && stated_.box[axis] > 0 ? extents_[axis] : std::min(inner, extents_[axis]);
        nest_.block[axis] = std::max(nest_.block[axis], PowerOfTwoFrom(edge));
      }
    }

    ChooseSharers();
    overlaps_ = PrefersOverlap();
    const auto [rows, columns] =
        overlaps_ ? std::pair<int64_t, int64_t>(128, 128) : PreferredTile();
    DoubleBlock(nest_.block, extents_, rows_, least_rows_, rows);
    DoubleBlock(nest_.block, extents_, columns_, kChunkColumns, columns);
    const bool deep = leaf_.has_fillers
                          ? element_bytes_ > 1 || !IsMasked(staging_.columns())
                          : leaf_.on_tensor_cores && rows * columns < int64_t{128} * 128;
    int64_t depth =
        (deep && staging_.rows().scale_group == 0 ? 128 : 64) * 8 / BitsOf(staging_.rows().dtype);
    // The assembler loads all of a step's scales at once.
    if (IsScaled()) depth = std::min(depth, int64_t{2} * staging_.group);
    DoubleBlock(nest_.block, extents_, nest_.reduced, least_depth_ * staging_.sharers, depth);
  }

  // A plane's part of a step is unrolled, so a deep step is taken in parts.
  void LimitDepth() {
    const int64_t most =
        std::min(leaf_.most_depth_bytes / element_bytes_, staging_.group > 0 ? kMostGroup : 256);
    for (const int axis : nest_.reduced) {
      const int64_t least = IsCoded() && axis == nest_.reduced.back() ? kPieceCodes : 1;
      while (PlaneDepth() > most && nest_.block[axis] > least) nest_.block[axis] /= 2;
    }
  }

  void ChoosePlanes() {
    int64_t rows = PlaneEdge(rows_, least_rows_, 4);
    int64_t columns =
        PlaneEdge(columns_, std::min<int64_t>(Volume(columns_), leaf_.least_columns), 8);
    const auto planes = [&] {
      return SaturatingMultiply(Volume(rows_) / rows * staging_.sharers,
                                Volume(columns_) / columns);
    };
    if (PlanesAreOpen()) {
      const int64_t most_sums = int64_t{leaf_.threads()} * leaf_.most_sums /
                                (MayHaveTwoParts() && columns <= 128 ? 1 : sum_room_);
      while (rows > most_sums / columns || planes() < (overlaps_ ? 1 : leaf_.usual_planes) ||
             columns > leaf_.most_columns) {
        // From a stage, columns are read anew for each instruction's rows, so wide planes pay.
        if (rows > least_rows_ && (leaf_.has_fillers || rows >= columns)) {
          rows /= 2;
        } else if (columns > leaf_.usual_columns) {
          columns /= 2;
        } else {
          break;
        }
      }
    }
    constexpr int64_t kAbsurd = 1 << 14;
    staging_.plane_rows = static_cast<int>(std::min(rows, kAbsurd));
    staging_.plane_columns = static_cast<int>(std::min(columns, kAbsurd));
    staging_.planes = static_cast<int>(std::min(planes(), kAbsurd));
    nest_.threads = staging_.planes * leaf_.threads();
  }

  // Why the device cannot run such planes, or nothing.
  [[nodiscard]] std::string FaultInPlanes(const std::string& device) const {
    if (staging_.plane_columns > leaf_.most_columns)
      return absl::StrFormat("%d columns in a plane, %s has %d", staging_.plane_columns,
                             NameOf(leaf_.leaf), leaf_.most_columns);
    const int threads = nest_.threads + (leaf_.has_fillers ? leaf_.threads() : 0);
    if (threads > gpu_.threads_per_cube)
      return absl::StrFormat("%d threads in a cube, %s has %d", threads, device,
                             gpu_.threads_per_cube);
    const int room = staging_.planes == 2 && MayTakeRegisters()
                         ? PlaneRegistersBeside(kLeastFillerRegisters)
                         : std::min(kMostRegisters, gpu_.registers_per_multiprocessor / threads);
    if (Registers() > room)
      return absl::StrFormat("%d registers in each of %d threads, %s has %d", Registers(), threads,
                             device, room);
    const int64_t bytes = DrainBytesOf(kernel_, nest_, staging_) +
                          (leaf_.has_fillers ? StepBytesOf(nest_, staging_) + kStageAlignment : 0);
    if (staging_.sharers > 1 && bytes > gpu_.shared_bytes_per_cube)
      return absl::StrFormat("%d KiB to sum across planes", CeilDivide(bytes, 1024));
    return "";
  }

  Choice Finish() {
    const int64_t fit = gpu_.registers_per_multiprocessor / (nest_.threads * (Registers() + 24));
    nest_.resident = leaf_.has_fillers ? 1 : static_cast<int>(std::clamp<int64_t>(fit, 1, 2));
    Choice choice{.outer = nest_.block,
                  .planes = OptionalEdges(kernel_.rank()),
                  .units = OptionalEdges(kernel_.rank())};
    TakePart(nest_.block, rows_, staging_.plane_rows, choice.planes);
    TakePart(nest_.block, columns_, staging_.plane_columns, choice.planes);
    FitGroups();
    choice.splits = std::min(int64_t{gpu_.multiprocessors} * nest_.resident /
                                 BlocksOn(kernel_, nest_.block, nest_.results),
                             BlocksOn(kernel_, nest_.block, nest_.reduced) / 8);
    choice.nest = nest_;
    return choice;
  }

 private:
  [[nodiscard]] int64_t Volume(const AxisOrder& axes) const { return ProductOn(nest_.block, axes); }
  [[nodiscard]] int64_t PlaneDepth() const { return Volume(nest_.reduced) / staging_.sharers; }
  [[nodiscard]] bool IsScaled() const { return staging_.rows().scale || staging_.columns().scale; }
  [[nodiscard]] bool IsCoded() const { return staging_.rows().coded || staging_.columns().coded; }
  [[nodiscard]] int64_t Registers() const { return RegistersOfProduct(nest_, staging_); }

  // Whether planes can take the registers of fillers, which then have little to do.
  [[nodiscard]] bool MayTakeRegisters() const {
    return leaf_.has_fillers && stated_.delivery != Delivery::kSync &&
           std::ranges::all_of(staging_.operands, [&](const GpuOperand& operand) {
             return operand.plain && !operand.width_first && !IsMasked(operand);
           });
  }

  // Whether it is a load whose lines must pass through registers, to have lanes left out.
  [[nodiscard]] bool IsMasked(const GpuOperand& operand) const {
    if (!operand.plain) return false;
    const std::vector<Flow> flows = FlowsAlong(schedule_.graph, LineAxisOf(operand), nest_.lanes);
    return std::ranges::any_of(operand.plain->conditions,
                               [&](NodeId id) { return !flows[id].IsUniform(); });
  }

  // Whether a plane may have two parts of rows, whose groups it sums in turn in the same registers.
  [[nodiscard]] bool MayHaveTwoParts() const {
    return staging_.group > 0 && sum_room_ == 2 && MayTakeRegisters();
  }

  // Whether their tile is the planner's to choose, as it is if they only share out the depth.
  [[nodiscard]] bool PlanesAreOpen() const {
    if (!stated_.has_planes) return !stated_.has_units || leaf_.on_tensor_cores;
    return shares_ &&
           std::ranges::none_of(nest_.results, [&](int axis) { return stated_.planes[axis] > 0; });
  }

  // As many as the stated planes cut the box's depth into, if each gets an instruction's worth.
  void ChooseSharers() {
    int64_t parts = 1;
    for (const int axis : nest_.reduced) {
      if (stated_.planes[axis] > 0)
        parts = SaturatingMultiply(parts, CeilDivide(extents_[axis], stated_.planes[axis]));
    }
    shares_ = parts > 1;
    const int64_t room = PowerOfTwoFrom(ProductOn(extents_, nest_.reduced)) / least_depth_;
    staging_.sharers = static_cast<int>(
        std::clamp<int64_t>(std::min(PowerOfTwoFrom(parts), room), 1, kMostSharers));
  }

  void FitGroups() {
    staging_.group = static_cast<int>(std::min<int64_t>(staging_.group, PlaneDepth()));
    const int axis = columns_.back();
    staging_.operands.back().scale_is_uniform =
        nest_.block[axis] >= staging_.plane_columns &&
        stated_.outermost[axis] % staging_.plane_columns == 0 &&
        SharesScale(staging_.plane_columns);
  }

  // Whether the columns have a scale that is the same throughout each run of `width`.
  [[nodiscard]] bool SharesScale(int width) const {
    const std::optional<NodeId> scale = staging_.columns().scale;
    return scale && FlowsAlong(schedule_.graph, columns_.back(), width)[*scale].IsUniform();
  }

  // Whether the epilogue takes so long that it should overlap the products of the next tile. Each
  // plane then has a tile to itself, and so loads more for each product.
  [[nodiscard]] bool PrefersOverlap() const {
    constexpr double kLeastShare = 0.2;  // Of the products' time.
    constexpr double kInstructionsPerCycle = 128;
    if (stated_.anything || !MayTakeRegisters() || staging_.group > 0 ||
        std::min(ProductOn(extents_, rows_), ProductOn(extents_, columns_)) < 128 ||
        ProductOn(extents_, nest_.results) / 128 / 128 < int64_t{3} * gpu_.multiprocessors)
      return false;
    const double epilogue =
        LineCost(schedule_, columns_.back(), nest_.lanes).OfStore() / kInstructionsPerCycle;
    return epilogue > kLeastShare * static_cast<double>(ProductOn(extents_, nest_.reduced)) /
                          (leaf_.speed * nest_.lanes);
  }

  // What a split adds to a tile's time, in products: the merge's launch, and the partial sums' way
  // to memory and back.
  [[nodiscard]] double CostOfMerging(int64_t area) const {
    const double cycles = 2500 + (static_cast<double>(area) / 5);
    return cycles * leaf_.speed * (leaf_.on_tensor_cores ? nest_.lanes : 1);
  }

  // The tile with which the device finishes first. A wave of tiles takes as long as one does, and a
  // small one loads more for each product.
  [[nodiscard]] std::pair<int64_t, int64_t> PreferredTile() const {
    const int64_t all_rows = ProductOn(extents_, rows_);
    const int64_t all_columns = ProductOn(extents_, columns_);
    double batches = 1;
    for (const int axis : nest_.results) batches *= static_cast<double>(extents_[axis]);
    batches /= static_cast<double>(all_rows) * static_cast<double>(all_columns);
    // A long walk can be split, which evens out the waves.
    const auto depth = static_cast<double>(ProductOn(extents_, nest_.reduced));
    const double most_splits = std::clamp(std::floor(depth / 1024), 1.0, 4.0);

    const int64_t most_rows =
        MayHaveTwoParts() ||
                (leaf_.has_fillers && (staging_.columns().coded || staging_.columns().width_first))
            ? 256
            : 128;
    const int64_t most_area =
        std::max<int64_t>((MayHaveTwoParts() ? 256 : 128) * leaf_.widest_block /
                              (element_bytes_ == 8 ? 4 : sum_room_) / staging_.sharers,
                          least_rows_ * kChunkColumns);
    // Such a plane is as wide as its block.
    int most_columns = leaf_.widest_block / (leaf_.has_fillers ? sum_room_ : 1);
    // Fillers have the registers for no more.
    if (IsMasked(staging_.columns())) most_columns = std::min(most_columns, 128);
    std::pair<int64_t, int64_t> best;
    double least = HUGE_VAL;
    for (int64_t rows = least_rows_; rows <= most_rows; rows *= 2) {
      for (int64_t columns = kChunkColumns; columns <= most_columns && rows * columns <= most_area;
           columns *= 2) {
        const double tiles = batches * static_cast<double>(CeilDivide(all_rows, rows)) *
                             static_cast<double>(CeilDivide(all_columns, columns));
        const double waves = tiles / (stated_.anything ? 1 : gpu_.multiprocessors);
        const double splits = std::clamp(std::floor(1 / waves), 1.0, most_splits);
        const double time =
            (splits > 1 ? CostOfMerging(rows * columns) / depth : 0) +
            (std::ceil(waves) / splits *
             static_cast<double>((rows * columns) + (CostOfLoading(staging_.rows()) * rows) +
                                 (CostOfLoading(staging_.columns()) * columns)));
        if (time < least) std::tie(least, best) = std::pair(time, std::pair(rows, columns));
      }
    }
    return best;
  }

  // The stated plane's, or that of `units` stated units, or else the block's.
  [[nodiscard]] int64_t PlaneEdge(const AxisOrder& axes, int64_t least, int units) const {
    const bool by_units = !stated_.has_planes && stated_.has_units && !leaf_.on_tensor_cores;
    int64_t edge = by_units ? units : 1;
    for (const int axis : axes) {
      const int64_t stated = (by_units ? stated_.units : stated_.planes)[axis];
      edge =
          SaturatingMultiply(edge, stated > 0 ? std::min(PowerOfTwoFrom(stated), nest_.block[axis])
                                              : nest_.block[axis]);
    }
    return std::clamp(edge, least, Volume(axes));
  }

  const GpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  GpuNest& nest_;
  GpuStaging& staging_;
  const Stated& stated_;
  const Gpu& gpu_;
  const AxisOrder& rows_;
  const AxisOrder& columns_;
  std::vector<int64_t> extents_;  // Of a cube's box.
  const int element_bytes_;
  const GpuLeaf& leaf_;
  const int64_t least_rows_ = leaf_.least_rows;
  const int64_t least_depth_;  // Of a plane's part of a step.
  const int sum_room_;         // The registers of a sum, its group's, and its column's scales.
  bool overlaps_ = false;      // Whether it aims at planes that alternate.
  bool shares_ = false;        // Whether the stated planes cut the depth.
};

}  // namespace

int RegistersOfProduct(const GpuNest& nest, const GpuStaging& staging) {
  const GpuLeaf& leaf = staging.about_leaf();
  const int sums = staging.plane_rows * staging.plane_columns / leaf.threads();
  const int parts = leaf.has_fillers ? staging.plane_rows / leaf.least_rows : 1;
  return (sums * (nest.lanes == 2 ? 2 : 1)) + (staging.group > 0 ? sums / parts : 0) +
         kSpareRegisters;
}

int64_t StepBytesOf(const GpuNest& nest, const GpuStaging& staging) {
  return SaturatingAdd(BytesOf(nest, staging.rows()), BytesOf(nest, staging.columns()));
}

int64_t SumsBytesOf(const Kernel& kernel, const GpuNest& nest, const GpuStaging& staging) {
  const int64_t rows = WidthOf(nest, staging.rows());
  const int threads = staging.about_leaf().threads_in_row;
  const auto* pairwise = kernel.As<Pairwise>();
  if (const Ranking* ranking = kernel.ranking())
    return rows * RoundUp(staging.ranks, kWarpThreads) * ranking->entry_bytes();
  if (pairwise != nullptr && !pairwise->has_values())
    return rows * threads * pairwise->reduction.bits() / 8;
  int64_t per_row = WidthOf(nest, staging.columns());
  if (staging.sibling_score) per_row *= 2;
  // Each of a row's threads also has its greatest score and a sum of weights.
  if (pairwise != nullptr && pairwise->use == Pairwise::Use::kSoftmax)
    per_row += int64_t{2} * threads;
  return rows * per_row * (nest.lanes == 2 ? 8 : 4);
}

int64_t DrainBytesOf(const Kernel& kernel, const GpuNest& nest, const GpuStaging& staging) {
  if (staging.skips_stages) return staging.sharers > 1 ? SumsBytesOf(kernel, nest, staging) : 0;
  const int64_t chunks =
      int64_t{nest.threads} / kWarpThreads * kChunkRows * kChunkColumns * (nest.lanes == 2 ? 8 : 4);
  return std::max(chunks, staging.sharers > 1 ? SumsBytesOf(kernel, nest, staging) : 0);
}

int64_t SharedRoomOf(const Gpu& gpu, int resident) {
  return std::min<int64_t>(gpu.shared_bytes_per_cube,
                           (gpu.shared_bytes_per_multiprocessor / resident) - kDriverBytes);
}

void BoundWalk(GpuSchedule& schedule, const GpuNest& nest, const GpuStaging& staging) {
  const Kernel& kernel = *schedule.kernel;
  if (kernel.reduction() == nullptr) return;
  AxisSet walked = 0;
  AxisSet known = kernel.result_axes();
  for (const int axis : nest.reduced) walked |= Only(axis);
  for (const int axis : staging.columns().axes) known &= ~Only(axis);
  schedule.bounds = FindBounds(schedule.graph, kernel.reduction()->kept, walked, known);
}

absl::Status TooMuchSharedMemory(int64_t bytes, const Target& target, const Gpu& gpu) {
  return absl::FailedPreconditionError(
      absl::StrFormat("the partitioning needs %d KiB of shared memory, %s has %d",
                      CeilDivide(bytes, 1024), target.name, gpu.shared_bytes_per_cube / 1024));
}

absl::StatusOr<std::optional<Choice>> ChooseStaged(GpuSchedule& schedule, GpuNest nest,
                                                   const Stated& stated, const Setting& setting,
                                                   const Gpu& gpu) {
  const Kernel& kernel = *schedule.kernel;
  const std::string& device = setting.target.name;
  const bool must = stated.NeedsTensorCores();
  const auto* contract = kernel.As<Contract>();
  if (!must && (contract == nullptr || stated.uncut || IsSkinny(kernel, contract->product)))
    return std::nullopt;
  if (!ChooseOperands(schedule, stated, setting, nest) || !nest.is_staged()) {
    return absl::FailedPreconditionError(
        absl::StrFormat("on %s the %s leaf is for sums of products of floats of 16 bits or fewer, "
                        "of 8-bit integers, "
                        "or of f32 with tf32, and this %s kernel is not one",
                        device, NameOf(stated.leaf), NameOf(kernel.family)));
  }

  ProductSizer sizer(schedule, nest, nest.staging(), stated, gpu);
  sizer.ChooseBlock();
  const int64_t bytes =
      SaturatingMultiply(StepBytesOf(nest, nest.staging()), stated.stages.value_or(1));
  if (bytes > gpu.shared_bytes_per_cube) return TooMuchSharedMemory(bytes, setting.target, gpu);
  nest.staging().most_stages = gpu.shared_bytes_per_cube / StepBytesOf(nest, nest.staging());
  // Sharers that do not fit take their parts in turn.
  std::string fault;
  for (int& sharers = nest.staging().sharers;; sharers /= 2) {
    sizer.LimitDepth();
    sizer.ChoosePlanes();
    fault = sizer.FaultInPlanes(device);
    if (fault.empty() || sharers == 1) break;
  }
  if (fault.empty()) {
    BoundWalk(schedule, nest, nest.staging());
    return sizer.Finish();
  }
  if (must) return absl::FailedPreconditionError("the partitioning needs " + fault);
  if (nest.staging().leaf == Leaf::kFma) return std::nullopt;

  // Another leaf has other planes.
  Gpu plainer = gpu;
  std::erase(plainer.leaves, nest.staging().leaf);
  const Target target{.name = device, .gpu = plainer};
  return ChooseStaged(schedule, GpuNest(), stated, {.target = target, .tf32 = setting.tf32},
                      plainer);
}

}  // namespace tilepool
