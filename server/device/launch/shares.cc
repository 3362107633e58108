#include "server/device/launch/shares.h"

#include "kernels/tile/numbering.h"

namespace tilepool {
namespace {

// A tiling, as tile::Numbering asks for it.
struct HostGrid {
  using Index = int64_t;
  using Unsigned = uint64_t;
  using Wide = unsigned __int128;

  template <int64_t tile::LaunchCounts::* kWhich>
  [[nodiscard]] Index Total() const {
    return tiling.counts.*kWhich;
  }
  [[nodiscard]] Index Count(int axis) const { return tiling.axes[axis].count; }
  [[nodiscard]] Index Runs(int axis) const { return tiling.axes[axis].runs; }
  [[nodiscard]] bool IsSplit(int axis) const { return Runs(axis) > 1; }
  [[nodiscard]] bool IsReversed(int axis) const { return Has(tiling.reversed, axis); }
  [[nodiscard]] bool swizzles() const { return tiling.swizzles; }
  [[nodiscard]] bool is_stream_k() const { return tiling.is_stream_k; }
  [[nodiscard]] Index steps_per_tile() const {
    return tiling.shared_axis >= 0 ? Count(tiling.shared_axis) : 1;
  }

  void ForEachResult(auto visit) const {
    for (int axis = tiling.result_rank - 1; axis >= 0; --axis) visit(axis);
  }
  void ForEachReduced(auto visit) const {
    for (int axis = tiling.rank() - 1; axis >= tiling.result_rank; --axis) visit(axis);
  }

  void Narrow(Share& share, int axis, Index begin, Index end) const {
    const tile::AxisCut& cut = tiling.axes[axis];
    share.box[axis] = {.begin = begin * cut.edge,
                       .end = end < cut.count ? end * cut.edge : cut.size};
  }
  void NarrowToRun(Share& share, int axis, Index /*run*/, Index begin, Index end) const {
    Narrow(share, axis, begin, end);
  }
  void NarrowToSteps(Share& share, Index begin, Index end) const {
    if (tiling.shared_axis >= 0) Narrow(share, tiling.shared_axis, begin, end);
  }

  const Tiling& tiling;
};

}  // namespace

std::optional<Share> Shares::ShareOf(int64_t cube, int64_t turn) const {
  if (has_whole_tiles() && turn > 0) return std::nullopt;
  const HostGrid grid{tiling_};
  const tile::Numbering numbering(grid);
  Share share;
  for (const tile::AxisCut& axis : tiling_.axes) share.box.push_back({.end = axis.size});
  if (has_whole_tiles()) {
    numbering.FindPartials(cube, share);
  } else if (!numbering.FindShare(cube, turn, /*is_known=*/false, share)) {
    return std::nullopt;
  }
  return share;
}

}  // namespace tilepool
