// The main loop of a reduction that slides a small window over an image: a depthwise or grouped
// convolution, a filter, or pooling. A step goes tile by tile. It stages a patch of each operand,
// and a register block of neighbouring results then shares each value that it loads.
//
// Its plan also has:
//
//   Monoid          from monoids.h
//   kReduced        the taps' axes. The last is that of the block's window, and is unrolled
//   kTile           by axis, the edges of a tile, which has all the taps
//   kBlockAxis, kBlock  the register block: so many points along that axis
//   kLineAxis       along which a line of results lies
//   kGroupAxis      -1, or a short axis that a line covers, for each of its points on the line axis
//   Image, Weights  the layouts of the patches, as in patch.h. There may be no weights
//   Operand         a line of either
//   Fetch           asks for what either's large loads have at a point
//   kPatchBytes     that the patches take
//   kWriteRun       the axes that the lines of Write run through

#ifndef KERNELS_FAMILIES_CPU_WINDOW_H_
#define KERNELS_FAMILIES_CPU_WINDOW_H_

#include "kernels/tile/cpu/accumulator.h"
#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/cpu/patch.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

struct NoWeights {
  TILE_INLINE explicit NoWeights(const auto&...) {}
};

template <typename Plan>
struct WeightsOf {
  using Type = NoWeights;
};

template <typename Plan>
  requires requires { typename Plan::Weights; }
struct WeightsOf<Plan> {
  using Type = Patch<Plan, typename Plan::Weights>;
};

template <typename Plan>
class SlidingWindow {
 public:
  TILE_INLINE SlidingWindow(Plan& plan, const Box<Plan>& tile, const Point<Plan>& ahead,
                            void* stage, const Accumulator<Plan>& results)
      : tile_(tile),
        image_(plan, tile, ahead, stage),
        weights_(plan, tile, ahead, stage),
        results_(results) {}

  TILE_INLINE void Run() const {
    constexpr List kStrides = Plan::kTile.Filled(1)
                                  .With(Plan::kGroupAxis, kGroup)
                                  .With(kLineAxis, kLanes / kGroup)
                                  .With(Plan::kBlockAxis, Plan::kBlock);
    ForEachPoint<Plan::kResults, kStrides>(
        tile_, CornerOf<Plan>(tile_), [&](auto corner) TILE_LAMBDA {
          Totals totals;
          TILE_UNROLL
          for (auto& total : totals) total = Monoid::Identity();
          ForEachPoint<Plan::kReduced.Outer()>(tile_, corner,
                                               [&](auto at) TILE_LAMBDA { AddTaps(at, totals); });
          Keep(corner, totals);
        });
  }

 private:
  using Monoid = Plan::Monoid;
  using Number = Monoid::Number;
  using Totals = Line<Number>[Plan::kBlock];
  using Image = Patch<Plan, typename Plan::Image>;
  using Weights = WeightsOf<Plan>::Type;

  static constexpr int kLineAxis = Plan::kLineAxis;
  static constexpr int kTapAxis = Plan::kReduced.Last();
  static constexpr i64 kGroup = Plan::kGroupAxis < 0 ? 1 : Plan::kTile[Plan::kGroupAxis];

  // Adds the terms along the unrolled axis. They go in the order of the image's values, so that
  // each of those needs a register only for a moment.
  TILE_INLINE void AddTaps(const Point<Plan>& at, Totals& totals) const {
    constexpr i64 kTaps = Plan::kTile[kTapAxis];
    constexpr List kSteps = Plan::Image::kSteps;
    constexpr i64 kUnit = kSteps[Plan::Image::kDimensions[kTapAxis]];
    constexpr i64 kStride = kSteps[Plan::kBlockAxis] / kUnit;
    constexpr i64 kDilation = kSteps[kTapAxis] / kUnit;
    constexpr i64 kReach = (kTaps - 1) * kDilation;
    const Number* image = Opaque(image_.PlaceOf(at));
    TILE_UNROLL
    for (i64 index = Least(kReach, 0);
         index <= ((Plan::kBlock - 1) * kStride) + Greatest(kReach, 0); ++index) {
      TILE_UNROLL
      for (i64 tap = 0; tap < kTaps; ++tap) {
        const i64 offset = index - (tap * kDilation);
        if (offset < 0 || offset % kStride != 0 || offset / kStride >= Plan::kBlock) continue;
        Line<Number> term = Image::Read(image + (index * kUnit));
        if constexpr (!kSame<Weights, NoWeights>) {
          const Number* weights = weights_.PlaceOf(at) + (tap * Plan::Weights::kSteps[kTapAxis]);
          term = Times(term, Weights::Read(weights));
        }
        totals[offset / kStride] = Monoid::Combine(totals[offset / kStride], term);
      }
    }
  }

  TILE_INLINE void Keep(const Point<Plan>& corner, const Totals& totals) const {
    const auto keep = [&](auto lanes) TILE_LAMBDA {
      Point<Plan> at = corner;
      TILE_UNROLL
      for (int point = 0; point < Plan::kBlock; ++point, ++at[Plan::kBlockAxis]) {
        if (at[Plan::kBlockAxis] < tile_[Plan::kBlockAxis].end)
          results_.Add(at, totals[point], lanes);
      }
    };
    if (const i64 lanes = (tile_[kLineAxis].end - corner[kLineAxis]) * kGroup; lanes >= kLanes) {
      keep(AllLanes());
    } else {
      keep(FirstLanes(lanes));
    }
  }

  const Box<Plan>& tile_;
  Image image_;
  Weights weights_;
  const Accumulator<Plan>& results_;
};

template <typename Plan>
TILE_INLINE Box<Plan> TileAt(const Point<Plan>& corner, const Box<Plan>& box) {
  Box<Plan> tile;
  TILE_UNROLL
  for (int axis = 0; axis < Plan::kTile.size; ++axis) {
    const i64 edge = Plan::kTile[axis];
    if (axis >= Plan::kResults.size || axis == Plan::kGroupAxis) {
      tile[axis] = {.end = edge};
    } else if (Plan::kWhole[axis] >= 0 && Plan::kWhole[axis] <= edge) {
      tile[axis] = box[axis];
    } else {
      const i64 size = edge == 1 ? 1 : Least(edge, box[axis].end - corner[axis]);
      tile[axis] = {.begin = corner[axis], .end = corner[axis] + size};
    }
  }
  return tile;
}

// How far the next tile's corner is, on each axis.
template <typename Plan>
TILE_INLINE Point<Plan> WayToNextTile(const Point<Plan>& corner, const Box<Plan>& box) {
  Point<Plan> way;
  bool carries = true;
  TILE_UNROLL
  for (int i = Plan::kResults.size - 1; i >= 0; --i) {
    const i64 axis = Plan::kResults[i];
    if (!carries) continue;
    carries = corner[axis] + Plan::kTile[axis] >= box[axis].end;
    way[axis] = carries ? box[axis].begin - corner[axis] : Plan::kTile[axis];
  }
  return way;
}

template <typename Plan>
TILE_INLINE void Slide(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  // A block that overhangs its tile reads what no patch has written, and subnormals would be slow.
  __builtin_memset(step.scratch, 0, Plan::kPatchBytes);
  const Step one_tile = {.streams = step.streams, .accumulator = step.accumulator};
  ForEachPoint<Plan::kResults, Plan::kTile>(box, Point<Plan>(), [&](auto corner) TILE_LAMBDA {
    const Box<Plan> tile = TileAt<Plan>(corner, box);
    const Accumulator<Plan> results(one_tile, tile);
    SlidingWindow<Plan>(plan, tile, WayToNextTile<Plan>(corner, box), step.scratch, results).Run();
    results.template Drain<Plan::kWriteRun>(plan);
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_WINDOW_H_
