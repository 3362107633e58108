#include "core/plan/cpu/rowwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/plan/chain.h"
#include "core/plan/cost.h"
#include "core/plan/rowwise.h"

namespace tilepool {
namespace {

// In nanoseconds.
constexpr double kLeastCubeTime = 8e3;
constexpr double kMostCubeTime = 200e3;
constexpr double kMostStepTime = 1e6;
constexpr double kMostLonelyTime = 200e3;  // Of a step that leaves workers idle.
constexpr int kCubesPerWorker = 8;

constexpr double kFoldCost = 12;
constexpr double kLeastHeldCost = 12;
constexpr size_t kMostHeld = 2;
constexpr int kMostLines = 4;
constexpr size_t kMostPeeledNodes = 128;

class RowwisePlanner {
 public:
  RowwisePlanner(Kernel& kernel, Rowwise& rowwise, const Target& target)
      : kernel_(kernel),
        graph_(kernel.graph),
        rowwise_(rowwise),
        nest_(kernel.nest),
        target_(target),
        extents_(ExtentsOf(kernel)) {}

  std::optional<Preference> Run() {
    ChooseLine();
    nest_.results = OrderWith(kernel_.result_axes(), nest_.line_axis);
    nest_.reduced = OrderWith(kernel_.reduced_axes(), nest_.line_axis);
    nest_.peels = graph_.Reach(kernel_.Roots()).size() <= kMostPeeledNodes;
    std::optional<Preference> preferred = ChooseEdges();
    if (!preferred) return std::nullopt;
    ChooseHeld();
    return preferred;
  }

 private:
  [[nodiscard]] bool IsAlong() const { return nest_.line_axis >= kernel_.result_rank; }

  void ChooseLine() {
    const bool by_position = std::ranges::any_of(
        rowwise_.sweeps, [](const Reduction& sweep) { return sweep.position_type.has_value(); });
    const double row = std::max(graph_.TypicalVolume(kernel_.reduced_axes()), 1.0);
    const auto sweeps = static_cast<double>(rowwise_.sweeps.size());
    double lines = 1;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      std::vector<int> chain = by_position ? std::vector{axis} : FindChain(kernel_, axis);
      double length = 1;
      for (const int link : chain) length *= graph_.TypicalVolume(Only(link));
      const LineCost line(kernel_, axis, target_.lanes);
      double cost = line.OfStore() / (rowwise_.writes_row ? 1 : row);
      for (const Reduction& sweep : rowwise_.sweeps) cost += line.Of({sweep.term, sweep.kept});
      cost /= line.BusyLanes(length);
      if (axis >= kernel_.result_rank) cost += kFoldCost * sweeps / row;
      if (cost > point_cost_) continue;
      point_cost_ = cost;
      lines = std::floor(length / target_.lanes);
      nest_.line_axis = axis;
      nest_.chain = std::move(chain);
    }
    nest_.block.assign(kernel_.rank(), 1);
    nest_.block[nest_.line_axis] = static_cast<int>(
        std::bit_floor(static_cast<unsigned>(std::clamp<double>(lines, 1, kMostLines))));
  }

  [[nodiscard]] std::optional<Preference> ChooseEdges() const {
    Preference preferred{.units = Edges(kernel_.rank()), .granule = Edges(kernel_.rank(), 1)};
    for (const int axis : nest_.reduced)
      preferred.granule[axis] = RoundUp(extents_[axis], target_.lanes);
    if (!IsAlong())
      preferred.granule[nest_.line_axis] = int64_t{nest_.block[nest_.line_axis]} * target_.lanes;

    const double row_time = point_cost_ * kNanosecondsPerCost * VolumeOf(extents_, nest_.reduced);
    const double rows = VolumeOf(extents_, nest_.results);
    const double least_rows = std::min(VolumeOf(preferred.granule, nest_.results), rows);
    const bool is_lonely = rows / least_rows < target_.workers;
    if (row_time * least_rows > (is_lonely ? kMostLonelyTime : kMostStepTime)) return std::nullopt;

    nest_.cost = row_time * rows;
    const double cube_time =
        std::clamp(nest_.cost / (kCubesPerWorker * target_.workers), kLeastCubeTime, kMostCubeTime);
    preferred.cube = preferred.granule;
    Grow(preferred.cube, extents_, nest_.results, cube_time / row_time);
    preferred.walks = {preferred.cube};
    return preferred;
  }

  // Along a row, a plain load is as near as anything held. Across rows its lines lie far apart.
  void ChooseHeld() {
    const LineCost line(kernel_, nest_.line_axis, target_.lanes);
    const int64_t line_bytes = int64_t{target_.lanes} * BitsOf(graph_.real()) / 8;
    const int side_by_side = IsAlong() ? 1 : nest_.block[nest_.line_axis];
    const double typical_lines = graph_.TypicalVolume(kernel_.reduced_axes()) *
                                 (IsAlong() ? 1.0 / target_.lanes : side_by_side);
    const double room = static_cast<double>(target_.stage_cache_bytes) / 2 /
                        (std::max(typical_lines, 1.0) * static_cast<double>(line_bytes));
    rowwise_.held = FindHeld(
        kernel_, rowwise_, static_cast<size_t>(std::min<double>(room, kMostHeld)), [&](NodeId id) {
          return line.flow(id).form == Flow::Form::kVaried &&
                 (line.Of({id}) >= kLeastHeldCost || (!IsAlong() && graph_[id].reads));
        });

    int64_t lines = side_by_side;
    for (const int axis : nest_.reduced)
      lines *= axis == nest_.line_axis ? CeilDivide(extents_[axis], target_.lanes) : extents_[axis];
    nest_.stage_bytes = RoundUp(lines * line_bytes * std::ssize(rowwise_.held), 128);
  }

  Kernel& kernel_;
  const Graph& graph_;
  Rowwise& rowwise_;
  Nest& nest_;
  const Target& target_;
  Edges extents_;
  double point_cost_ = HUGE_VAL;
};

}  // namespace

std::optional<Preference> PreferRowwise(Kernel& kernel, Rowwise& rowwise, const Target& target) {
  return RowwisePlanner(kernel, rowwise, target).Run();
}

}  // namespace tilepool
