#include "core/schedule/cpu/sliding.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ranges>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/ir/analysis/factors.h"
#include "core/ir/analysis/slides.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/machine.h"
#include "core/schedule/summation.h"

namespace tilepool {
namespace {

constexpr double kLeastResults = 1024;  // Fewer are not worth the longer compilation.
constexpr int64_t kMostUnrolledTaps = 11;
constexpr int64_t kMostSlide = 32;
constexpr int64_t kMostStride = 4;  // Along a line.
// How many results may share each value of the image, before a matrix product does better: where
// lines run along those results, and where they do not.
constexpr double kMostSharersInLines = 16;
constexpr double kMostSharers = 4;
constexpr int kMostBlock = 14;
constexpr int64_t kTileLines = 4;
constexpr double kPatchBytes =
    32 << 10;  // That a tile grows to, so that it stays in the nearest cache.
constexpr double kMostPatchBytes = 128 << 10;
constexpr double kTermTime = 0.4;  // Of a line, in nanoseconds.

bool MaySlide(const CpuSchedule& schedule, const Stated& stated) {
  const Kernel& kernel = *schedule.kernel;
  const Graph& graph = schedule.graph;
  const Reduction& reduction = *kernel.reduction();
  const auto is_whole = [&](int axis) {
    const GraphAxis& about = graph.axes()[axis];
    return !about.is_dynamic() && about.extent > 0 && stated.innermost[axis] == 0;
  };
  const auto may_fault = [&](NodeId id) { return graph[id].op == Op::kCheckedLoad; };
  return reduction.monoid <= Monoid::kMin && reduction.type == graph.real() &&
         reduction.siblings.empty() && graph.IsTrue(reduction.kept) && !stated.splits &&
         !stated.has_units && stated.leaf != Leaf::kMma &&
         graph.TypicalVolume(kernel.result_axes()) >= kLeastResults &&
         graph.Volume(kernel.reduced_axes()) <=
             (kernel.Is<Contract>() ? kLongestProductRun : kLongestRun) &&
         std::ranges::all_of(Members(kernel.reduced_axes()), is_whole) &&
         std::ranges::none_of(graph.Reach({reduction.term}), may_fault);
}

class SlidingPlanner {
 public:
  SlidingPlanner(CpuSchedule& schedule, const Target& target)
      : schedule_(schedule), graph_(schedule.graph), target_(target) {}

  std::optional<Preference> Run(const Stated& stated) {
    ChooseLine();
    if (line_axis_ < 0 || !FindWindow() || !HasFewSharers()) return std::nullopt;
    if (loop_.group_axis >= 0 && stated.innermost[loop_.group_axis] > 0) return std::nullopt;
    for (Sliding::Patch& patch : loop_.patches) FindDimensions(patch);
    ChooseTile();
    const double bytes = LayOutPatches();
    if (bytes > kMostPatchBytes || !std::ranges::all_of(loop_.patches, [&](const auto& patch) {
          return HasCloseLanes(patch);
        })) {
      return std::nullopt;
    }
    schedule_.stage_bytes = RoundUp(static_cast<int64_t>(bytes), 128);
    return Commit();
  }

 private:
  [[nodiscard]] int64_t Typical(int axis) const {
    return std::max<int64_t>(graph_.axes()[axis].typical(), 1);
  }
  [[nodiscard]] int64_t Group() const {
    return loop_.group_axis < 0 ? 1 : Typical(loop_.group_axis);
  }

  // Lines run along the result. If its rows are short groups, a line takes several.
  void ChooseLine() {
    const NodeId position = kernel_.store().position;
    for (const int axis : Members(graph_.Varying(kernel_.result_axes()))) {
      const Flow flow = FlowsAlong(graph_, axis)[position];
      if (flow.IsContiguous()) line_axis_ = axis;
    }
    if (line_axis_ < 0 || Typical(line_axis_) >= target_.lanes) return;
    const int inner = line_axis_;
    if (!graph_.axes()[inner].is_dynamic() && target_.lanes % Typical(inner) == 0) {
      for (const int outer : Members(kernel_.result_axes() & ~Only(inner))) {
        if (SlideOf(graph_, kernel_.StoreRoots(), inner, outer) != Typical(inner)) continue;
        loop_.group_axis = inner;
        line_axis_ = outer;
      }
    }
    if (3 * Group() * Typical(line_axis_) < target_.lanes) line_axis_ = -1;
  }

  // Takes the innermost result axis, other than the line's, along which windows overlap. The
  // factors that read it are the image, and the others are the weights.
  bool FindWindow() {
    const Reduction& reduction = *kernel_.reduction();
    const std::vector<Factor> factors = reduction.monoid == Monoid::kSum
                                            ? FactorsOf(graph_, reduction.term)
                                            : std::vector<Factor>{{.node = reduction.term}};
    for (int axis = kernel_.result_rank - 1; axis >= 0; --axis) {
      if (axis == line_axis_ || axis == loop_.group_axis || Typical(axis) < 2) continue;
      std::vector<Factor> weights = factors;
      const std::vector<Factor> readers = TakeReaders(graph_, weights, Only(axis));
      if (readers.empty()) continue;
      const NodeId image = ProductOf(graph_, readers, Kind::kFloat);
      const auto taps = Members(graph_[image].axes & kernel_.reduced_axes());
      const auto* tap =
          std::ranges::find_if(taps, [&](int one) { return Overlaps(image, axis, one); });
      if (tap == taps.end()) continue;
      loop_.block_axis = axis;
      loop_.tap_axis = *tap;
      loop_.patches.push_back({.operand = image});
      if (!weights.empty())
        loop_.patches.push_back({.operand = ProductOf(graph_, weights, Kind::kFloat)});
      return true;
    }
    return false;
  }

  [[nodiscard]] bool Overlaps(NodeId image, int axis, int tap) const {
    if (Typical(tap) < 2 || Typical(tap) > kMostUnrolledTaps) return false;
    if (const std::optional<int64_t> dilation = SlideOf(graph_, {image}, axis, tap))
      return std::abs(*dilation) <= kMostSlide;
    const int64_t stride = SlideOf(graph_, {image}, tap, axis).value_or(0);
    return stride > 0 && stride < Typical(tap);
  }

  [[nodiscard]] bool HasFewSharers() const {
    const AxisSet sharers = kernel_.result_axes() & ~graph_[loop_.patches[0].operand].axes;
    const bool in_lines = Has(sharers, loop_.group_axis < 0 ? line_axis_ : loop_.group_axis);
    return graph_.TypicalVolume(sharers) <= (in_lines ? kMostSharersInLines : kMostSharers);
  }

  // Two axes that make one index share a dimension. Until the patch is laid out, its steps count
  // points of their dimensions.
  void FindDimensions(Sliding::Patch& patch) const {
    AxisSet alone = graph_[patch.operand].axes;
    patch.dimensions.assign(kernel_.rank(), -1);
    patch.steps.assign(kernel_.rank(), 0);
    for (const int axis : Members(alone)) {
      patch.dimensions[axis] = axis;
      patch.steps[axis] = 1;
    }
    AxisSet units = alone;
    const auto join = [&](int unit, int other) {
      if (unit < 0 || !Has(alone, unit) || !Has(alone, other)) return;
      const int64_t multiple = SlideOf(graph_, {patch.operand}, unit, other).value_or(0);
      // Past the length of the unit's axis, the dimension would have gaps.
      const int64_t most = other < kernel_.result_rank ? Typical(unit) : kMostSlide;
      if (multiple == 0 || std::abs(multiple) > most ||
          (multiple < 0 && other < kernel_.result_rank))
        return;
      patch.dimensions[other] = unit;
      patch.steps[other] = multiple;
      alone &= ~(Only(unit) | Only(other));
      units &= ~Only(other);
    };
    const auto join_window = [&](int axis, int tap) {
      join(axis, tap);
      join(tap, axis);
    };
    join(loop_.group_axis, line_axis_);
    join_window(loop_.block_axis, loop_.tap_axis);
    if (Has(graph_[patch.operand].axes, loop_.block_axis)) {
      // The others, those that are nearest in memory first.
      for (int axis = kernel_.result_rank - 1; axis >= 0; --axis) {
        for (const int tap : Members(graph_.Varying(kernel_.reduced_axes())))
          join_window(axis, tap);
      }
    }

    int last = patch.dimensions[line_axis_];
    if (last < 0 && loop_.group_axis >= 0) last = patch.dimensions[loop_.group_axis];
    if (last < 0 && units != 0)
      last = FindCheapestLine(schedule_, {patch.operand}, units, target_.lanes).axis;
    patch.axes = OrderWith(units, last);
  }

  // Whether a line's values lie within a few lines of the patch.
  [[nodiscard]] bool HasCloseLanes(const Sliding::Patch& patch) const {
    const int64_t within = loop_.group_axis < 0 ? 0 : patch.steps[loop_.group_axis];
    const int64_t last =
        (((target_.lanes / Group()) - 1) * patch.steps[line_axis_]) + ((Group() - 1) * within);
    return last < kMostStride * target_.lanes;
  }

  // The block has the registers that the weights of its window leave. Then the tile grows along the
  // line, the block and the other windows, in that order.
  void ChooseTile() {
    const int registers = target_.registers * 32 / BitsOf(graph_.real());
    const int64_t room =
        std::clamp<int64_t>(registers - Typical(loop_.tap_axis) - 2, 4, kMostBlock);
    loop_.block = EvenPiece(static_cast<double>(Typical(loop_.block_axis)), static_cast<int>(room));

    Edges& tile = loop_.tile;
    tile.assign(kernel_.rank(), 1);
    for (const int axis : Members(kernel_.reduced_axes())) tile[axis] = Typical(axis);
    if (loop_.group_axis >= 0) tile[loop_.group_axis] = Group();
    tile[line_axis_] = target_.lanes / Group();
    tile[loop_.block_axis] = loop_.block;

    const auto grow = [&](int axis, int64_t most) {
      const int64_t unit = tile[axis];
      const int64_t units = CeilDivide(Typical(axis), unit);
      int64_t count = std::min(units, most);
      for (; count > 1; --count) {
        tile[axis] = count * unit;
        if (LayOutPatches() <= kPatchBytes) break;
      }
      tile[axis] =
          EvenPiece(static_cast<double>(units), static_cast<int>(std::max<int64_t>(count, 1))) *
          unit;
    };
    const Sliding::Patch& image = loop_.patches[0];
    const auto has_window = [&](int axis) {
      return image.dimensions[axis] >= 0 &&
             std::ranges::count(image.dimensions, image.dimensions[axis]) > 1;
    };
    AxisOrder others =
        OrderWith(kernel_.result_axes() & ~Only(line_axis_) & ~Only(loop_.block_axis), -1);
    std::erase(others, loop_.group_axis);
    const bool line_slides = loop_.group_axis < 0 && has_window(line_axis_);
    // Memory serves two of its lines together, but a large window needs the room for its margins.
    const int64_t channels = Typical(loop_.tap_axis) <= 3 ? 32 : 16;
    grow(line_axis_, line_slides ? kTileLines : channels / target_.lanes);
    for (const int axis : std::views::reverse(others)) {
      if (image.dimensions[axis] < 0) grow(axis, kMostSlide);
    }
    for (const int axis : std::views::reverse(others)) {
      // A group's channels are a window too, but one that does not overlap the next.
      if (has_window(axis) && image.steps[axis] < Typical(image.dimensions[axis]))
        grow(axis, kMostSlide);
    }
    grow(loop_.block_axis, kMostSlide);
  }

  // Gives the patches their places for the tile as it is, and returns their bytes.
  double LayOutPatches() {
    laid_out_ = loop_.patches;
    int64_t end = 0;
    for (Sliding::Patch& patch : laid_out_) {
      patch.start = end;
      const std::vector<int64_t> multiples = patch.steps;
      int64_t pitch = 1;
      for (const int dimension : std::views::reverse(patch.axes)) {
        int64_t length = 1;
        for (int axis = 0; axis < kernel_.rank(); ++axis) {
          if (patch.dimensions[axis] != dimension) continue;
          length += std::abs(multiples[axis]) * (loop_.tile[axis] - 1);
          patch.steps[axis] = multiples[axis] * std::min(pitch, kLongestPitch);
        }
        const bool is_row = dimension == patch.axes.back() && length > target_.lanes;
        pitch = SaturatingMultiply(pitch, is_row ? RoundUp(length, target_.lanes) : length);
      }
      // Lines are written and read whole, and so go past the end.
      end += RoundUp(std::min(pitch, kLongestPitch), target_.lanes) + (kMostStride * target_.lanes);
    }
    return static_cast<double>(end) * BitsOf(graph_.real()) / 8;
  }

  Preference Commit() {
    loop_.patches = std::move(laid_out_);
    schedule_.permutes = true;
    schedule_.line_axis = line_axis_;
    schedule_.results = OrderWith(kernel_.result_axes(), line_axis_);
    if (loop_.group_axis >= 0) {
      std::erase(schedule_.results, loop_.group_axis);
      schedule_.results.push_back(loop_.group_axis);
    }
    schedule_.accumulator_elements =
        RoundUp(static_cast<int64_t>(VolumeOf(loop_.tile, schedule_.results)), 32);
    schedule_.accumulator_bytes = schedule_.accumulator_elements * BitsOf(graph_.real()) / 8;
    schedule_.reduced = OrderWith(kernel_.reduced_axes(), loop_.tap_axis);
    schedule_.peels = graph_.Reach(schedule_.Roots()).size() <= kMostPeeledNodes;

    const Edges extents = ExtentsOf(kernel_);
    // Staging and writing a line each take about as long as four terms.
    const double result_time =
        kTermTime * (VolumeOf(extents, schedule_.reduced) + 8) / target_.lanes;
    schedule_.cost = result_time * VolumeOf(extents, schedule_.results);
    Preference preferred{.units = Edges(kernel_.rank()), .granule = loop_.tile};
    Edges step = loop_.tile;
    Grow(step, extents, schedule_.results, 4 * kStepTime / result_time);
    ShareOut(schedule_, step, target_.workers, preferred);
    preferred.splits = 1;
    schedule_.main_loop = std::move(loop_);
    return preferred;
  }

  static constexpr int64_t kLongestPitch = int64_t{1} << 32;

  CpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  Graph& graph_;
  const Target& target_;
  Sliding loop_;
  std::vector<Sliding::Patch> laid_out_;  // The loop's patches, for the tile that was tried last.
  int line_axis_ = -1;
};

}  // namespace

std::optional<Preference> PreferSliding(CpuSchedule& schedule, const Stated& stated,
                                        const Target& target) {
  if (!MaySlide(schedule, stated)) return std::nullopt;
  return SlidingPlanner(schedule, target).Run(stated);
}

}  // namespace tilepool
