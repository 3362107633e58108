// Which cube does what: the order of tiles, split-K and stream-K. A GPU's kernels and the server
// both use this, each with its own `grid`, which has:
//
//   Index, Unsigned, Wide         types for counts, and one for the product of two
//   Total<&LaunchCounts::member>()      and, by axis, Count, Runs, IsSplit and IsReversed
//   swizzles(), is_stream_k(), steps_per_tile()
//   ForEachResult(visit), ForEachReduced(visit)   call visit(axis), from the last axis back
//   Narrow(share, axis, begin, end)   cuts a share down to those tiles or steps
//   NarrowToRun(share, axis, run, begin, end), NarrowToSteps(share, begin, end)
//
// A `share` starts as the whole space. Its `partial` is where a split keeps its sums, and its
// `partials` counts its tile's shares up to and with it.

#ifndef KERNELS_TILE_NUMBERING_H_
#define KERNELS_TILE_NUMBERING_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

// How cubes cut one axis.
struct AxisCut {
  i64 size = 1;
  i64 edge = 1;   // Of a tile or, on a reduced axis, of a step.
  i64 count = 1;  // Of those.
  i64 runs = 1;   // That `across` makes of them.
};

struct LaunchCounts {
  i64 tiles = 1;
  i64 splits = 1;  // The shares of each tile, under `across`.
  i64 cubes = 1;   // That have a share.
  i64 turns = 1;   // On a GPU: the most shares that a cube has,
  i64 blocks = 1;  // and the most blocks that a share has.
  // A swizzle works on the last two axes that have several tiles, in strips of this width.
  i64 down = 1;
  i64 across = 1;
  i64 strip = 1;
};

// The row-major number of the tile that a swizzle takes in turn `number`. It cuts each plane of
// `down` by `across` tiles into strips, and finishes one strip before the next, so that cubes which
// run together share more operands.
template <typename T>
constexpr T Swizzled(T number, T down, T across, T width) {
  const T plane = number - (number % (down * across));
  const T first = (number - plane) / (down * width) * width;
  const T within = number - plane - (first * down);
  const T this_width = width < across - first ? width : across - first;
  return plane + (within / this_width * across) + first + (within % this_width);
}

template <typename Grid>
class Numbering {
 public:
  using Index = Grid::Index;

  TILE_INLINE explicit Numbering(const Grid& grid) : grid_(grid) {}

  // Whether `cube` has a share in that turn. `is_known` says that it does.
  TILE_INLINE bool FindShare(Index cube, Index turn, bool is_known, auto& share) const {
    if (grid_.is_stream_k()) return FindStreamKShare(cube, turn, share);
    Index number = cube + (turn * Total<&LaunchCounts::cubes>());
    if (!is_known && number >= Total<&LaunchCounts::tiles>() * Total<&LaunchCounts::splits>())
      return false;
    share.partial = number;
    Index split = TakeDigit(number, Total<&LaunchCounts::splits>());
    share.partials = split + 1;
    FindTile(number, share);
    grid_.ForEachReduced([&](auto axis) __attribute__((always_inline)) {
      if (!grid_.IsSplit(axis)) return;
      const Index runs = grid_.Runs(axis);
      const Index run = TakeDigit(split, runs);
      grid_.NarrowToRun(share, axis, run, StartOf(run, runs, grid_.Count(axis)),
                        StartOf(run + 1, runs, grid_.Count(axis)));
    });
    return true;
  }

  // For the merge: a whole tile, with the first of its partial sums, and their number.
  TILE_INLINE void FindPartials(i64 tile, auto& share) const {
    FindTile(static_cast<Index>(tile), share);
    if (!grid_.is_stream_k()) {
      share.partial = tile * Total<&LaunchCounts::splits>();
      share.partials = Total<&LaunchCounts::splits>();
      return;
    }
    const i64 each = grid_.steps_per_tile();
    const i64 steps = Total<&LaunchCounts::tiles>() * each;
    const i64 first = PieceOf(tile * each, Total<&LaunchCounts::cubes>(), steps);
    share.partial = first + tile;
    share.partials =
        PieceOf(((tile + 1) * each) - 1, Total<&LaunchCounts::cubes>(), steps) + 1 - first;
  }

 private:
  using Unsigned = Grid::Unsigned;
  using Wide = Grid::Wide;

  template <i64 LaunchCounts::* kWhich>
  [[nodiscard]] TILE_INLINE Index Total() const {
    return grid_.template Total<kWhich>();
  }

  // Where piece `index` starts, when `total` things are cut into `pieces` as evenly as can be.
  TILE_INLINE static i64 StartOf(Wide index, Wide pieces, Wide total) {
    return static_cast<i64>(index * total / pieces);
  }
  TILE_INLINE static i64 PieceOf(Wide thing, Wide pieces, Wide total) {
    return static_cast<i64>((((thing + 1) * pieces) - 1) / total);
  }

  // Takes the last digit off `number`. Unsigned division is the cheaper.
  TILE_INLINE static Index TakeDigit(Index& number, Unsigned base) {
    const auto whole = static_cast<Unsigned>(number);
    number = static_cast<Index>(whole / base);
    return static_cast<Index>(whole % base);
  }

  TILE_INLINE void FindTile(Index number, auto& share) const {
    if (grid_.swizzles()) {
      number = static_cast<Index>(Swizzled<Unsigned>(number, Total<&LaunchCounts::down>(),
                                                     Total<&LaunchCounts::across>(),
                                                     Total<&LaunchCounts::strip>()));
    }
    grid_.ForEachResult([&](auto axis) __attribute__((always_inline)) {
      Index place = axis == 0 ? number : TakeDigit(number, grid_.Count(axis));
      if (grid_.IsReversed(axis)) place = grid_.Count(axis) - 1 - place;
      grid_.Narrow(share, axis, place, place + 1);
    });
  }

  // Cube p keeps its sums for tile t in place p + t, which no other share has.
  TILE_INLINE bool FindStreamKShare(Index cube, Index turn, auto& share) const {
    const i64 each = grid_.steps_per_tile();
    const i64 steps = Total<&LaunchCounts::tiles>() * each;
    const i64 begin = StartOf(cube, Total<&LaunchCounts::cubes>(), steps);
    const i64 end = StartOf(cube + 1, Total<&LaunchCounts::cubes>(), steps);
    const i64 tile = (begin / each) + turn;
    const i64 first = tile * each;
    if (first >= end) return false;
    share.partial = cube + tile;
    share.partials = cube + 1 - PieceOf(first, Total<&LaunchCounts::cubes>(), steps);
    FindTile(static_cast<Index>(tile), share);
    grid_.NarrowToSteps(share, Greatest(begin - first, 0), end - first);
    return true;
  }

  const Grid& grid_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_NUMBERING_H_
