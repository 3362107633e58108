#include "core/schedule/cpu/rowwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/schedule/chain.h"
#include "core/schedule/cost.h"
#include "core/schedule/cpu/machine.h"
#include "core/schedule/held.h"

namespace tilepool {
namespace {

// In nanoseconds.
constexpr double kMostRowCubeTime = 200e3;
constexpr double kMostStepTime = 1e6;
constexpr double kMostLonelyTime = 200e3;  // Of a step that leaves workers idle.

constexpr double kLeastHeldCost = 12;
constexpr size_t kMostHeld = 2;
constexpr int kMostLines = 4;
constexpr size_t kMostPeeledRowNodes = 128;

class RowwisePlanner {
 public:
  RowwisePlanner(CpuSchedule& schedule, const Rowwise& rowwise, const Target& target)
      : schedule_(schedule),
        graph_(schedule.graph),
        rowwise_(rowwise),
        target_(target),
        extents_(ExtentsOf(kernel_)) {}

  std::optional<Preference> Run() {
    ChooseLine();
    schedule_.results = OrderWith(kernel_.result_axes(), schedule_.line_axis);
    schedule_.reduced = OrderWith(kernel_.reduced_axes(), schedule_.line_axis);
    schedule_.peels = graph_.Reach(schedule_.Roots()).size() <= kMostPeeledRowNodes;
    std::optional<Preference> preferred = ChooseEdges();
    if (!preferred) return std::nullopt;
    ChooseHeld();
    return preferred;
  }

 private:
  [[nodiscard]] bool IsAlong() const { return schedule_.line_axis >= kernel_.result_rank; }

  void ChooseLine() {
    const bool by_position = std::ranges::any_of(
        rowwise_.sweeps, [](const Reduction& sweep) { return sweep.position_type.has_value(); });
    const double row = std::max(graph_.TypicalVolume(kernel_.reduced_axes()), 1.0);
    const auto sweeps = static_cast<double>(rowwise_.sweeps.size());
    double lines = 1;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      std::vector<int> chain = by_position ? std::vector{axis} : FindChain(schedule_, axis);
      double length = 1;
      for (const int link : chain) length *= graph_.TypicalVolume(Only(link));
      const LineCost line(schedule_, axis, target_.lanes);
      double cost = line.OfStore() / (rowwise_.writes_row ? 1 : row);
      for (const Reduction& sweep : rowwise_.sweeps) cost += line.Of({sweep.term, sweep.kept});
      cost /= line.BusyLanes(length);
      if (axis >= kernel_.result_rank) cost += kFoldCost * sweeps / row;
      if (cost > point_cost_) continue;
      point_cost_ = cost;
      lines = std::floor(length / target_.lanes);
      schedule_.line_axis = axis;
      schedule_.chain = std::move(chain);
    }
    loop_.lines = static_cast<int>(
        std::bit_floor(static_cast<unsigned>(std::clamp<double>(lines, 1, kMostLines))));
  }

  [[nodiscard]] std::optional<Preference> ChooseEdges() const {
    Preference preferred{.units = Edges(kernel_.rank()), .granule = Edges(kernel_.rank(), 1)};
    for (const int axis : schedule_.reduced)
      preferred.granule[axis] = RoundUp(extents_[axis], target_.lanes);
    if (!IsAlong()) preferred.granule[schedule_.line_axis] = int64_t{loop_.lines} * target_.lanes;

    const double row_time =
        point_cost_ * kNanosecondsPerCost * VolumeOf(extents_, schedule_.reduced);
    const double rows = VolumeOf(extents_, schedule_.results);
    const double least_rows = std::min(VolumeOf(preferred.granule, schedule_.results), rows);
    const bool is_lonely = rows / least_rows < target_.workers;
    if (row_time * least_rows > (is_lonely ? kMostLonelyTime : kMostStepTime)) return std::nullopt;

    schedule_.cost = row_time * rows;
    const double cube_time = std::clamp(schedule_.cost / (kCubesPerWorker * target_.workers),
                                        kLeastCubeTime, kMostRowCubeTime);
    preferred.cube = preferred.granule;
    Grow(preferred.cube, extents_, schedule_.results, cube_time / row_time);
    preferred.walks = {preferred.cube};
    return preferred;
  }

  // Along a row, a plain load is as near as anything held. Across rows its lines lie far apart.
  void ChooseHeld() {
    const LineCost line(schedule_, schedule_.line_axis, target_.lanes);
    const int64_t line_bytes = int64_t{target_.lanes} * BitsOf(graph_.real()) / 8;
    const int side_by_side = IsAlong() ? 1 : loop_.lines;
    const double typical_lines = graph_.TypicalVolume(kernel_.reduced_axes()) *
                                 (IsAlong() ? 1.0 / target_.lanes : side_by_side);
    const double room = static_cast<double>(target_.stage_cache_bytes) / 2 /
                        (std::max(typical_lines, 1.0) * static_cast<double>(line_bytes));
    loop_.held = FindHeld(
        kernel_, rowwise_, static_cast<size_t>(std::min<double>(room, kMostHeld)), [&](NodeId id) {
          return line.flow(id).form == Flow::Form::kVaried &&
                 (line.Of({id}) >= kLeastHeldCost || (!IsAlong() && graph_[id].reads));
        });

    int64_t lines = side_by_side;
    for (const int axis : schedule_.reduced)
      lines *=
          axis == schedule_.line_axis ? CeilDivide(extents_[axis], target_.lanes) : extents_[axis];
    schedule_.stage_bytes = RoundUp(lines * line_bytes * std::ssize(loop_.held), 128);
  }

  CpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  const Graph& graph_;
  const Rowwise& rowwise_;
  Sweeping& loop_ = schedule_.main_loop.emplace<Sweeping>();
  const Target& target_;
  Edges extents_;
  double point_cost_ = HUGE_VAL;
};

}  // namespace

std::optional<Preference> PreferRowwise(CpuSchedule& schedule, const Rowwise& rowwise,
                                        const Target& target) {
  return RowwisePlanner(schedule, rowwise, target).Run();
}

}  // namespace tilepool
