// Which shares a cube takes, and which of their blocks and steps fall to this slice. The server
// numbers them in the same way.

#ifndef KERNELS_TILE_CUDA_CUBE_H_
#define KERNELS_TILE_CUDA_CUBE_H_

#include "kernels/tile/cuda/box.h"
#include "kernels/tile/cuda/slice.h"
#include "kernels/tile/order.h"

namespace tilepool::tile {

// The results that a cube holds in registers at one time.
template <typename Plan>
struct Block {
  // From its first result, and its share's first term, to the end of the share.
  Box<Plan> box;
  Point<Plan> run;  // On each reduced axis, which of the runs of `across` the share is.

  Span steps;  // Those of its walk that this slice does, within one stretch.
  bool first;  // Whether they start the walk or a stretch,
  bool last;   // and whether they end the walk.

  // Under a split: where its sums are kept or, in the merge, the first of them and their number.
  // Those of one block lie `partial_stride` apart.
  i64 partial;
  i64 partial_stride;
  i64 partials;
};

template <typename Plan, bool kMerges>
class Cube {
 public:
  TILE_INLINE Cube(const Argument* geometry, const Slice& slice)
      : geometry_(geometry),
        slice_(slice),
        number_(static_cast<Index>(slice.first_cube + blockIdx.x)) {}

  // Calls `visit(block)`, in the same way in all threads.
  TILE_INLINE void ForEachBlock(auto visit) const {
    if constexpr (kMerges || Plan::kOneTurn) {
      TakeTurn(0, visit);
    } else {
      const auto end = static_cast<Index>(Least(slice_.turns.end, Total<kTurns>()));
      for (auto turn = static_cast<Index>(slice_.turns.begin); turn < end; ++turn)
        TakeTurn(turn, visit);
    }
  }

  TILE_INLINE Index Size(auto axis) const { return Number<Plan::kSizes[axis]>(axis); }
  TILE_INLINE Index Runs(auto axis) const { return Number<Plan::kRuns[axis]>((3 * kRank) + axis); }

 private:
  static constexpr int kRank = Plan::kBlock.size;
  static constexpr bool kStreams = Plan::kSharedAxis >= 0;

  // The geometry has four numbers for each axis, then these.
  enum Totals : u8 { kTiles, kSplits, kCubes, kTurns, kBlocks, kDown, kAcross, kStrip };

  // A number of the geometry, which is an argument where the plan has -1 for it.
  template <i64 kKnown>
  [[nodiscard]] TILE_INLINE Index Number(i64 index) const {
    return static_cast<Index>(kKnown >= 0 ? kKnown : geometry_[index]);
  }
  TILE_INLINE Index Edge(auto axis) const { return Number<Plan::kEdges[axis]>(kRank + axis); }
  TILE_INLINE Index Count(auto axis) const {
    return Number<Plan::kCounts[axis]>((2 * kRank) + axis);
  }
  template <Totals kWhich>
  [[nodiscard]] TILE_INLINE Index Total() const {
    return Number<Plan::kTotals[kWhich]>((4 * kRank) + kWhich);
  }

  // Where piece `index` starts, when `total` things are cut into `pieces` as evenly as can be.
  TILE_INLINE static i64 StartOf(u64 index, u64 pieces, u64 total) {
    return static_cast<i64>(index * total / pieces);
  }
  TILE_INLINE static i64 PieceOf(u64 thing, u64 pieces, u64 total) {
    return static_cast<i64>((((thing + 1) * pieces) - 1) / total);
  }

  // Takes the last digit off `number`. Unsigned division is the cheaper.
  TILE_INLINE static Index TakeDigit(Index& number, Index base) {
    const auto whole = Wrapping(number);
    number = static_cast<Index>(whole / Wrapping(base));
    return static_cast<Index>(whole % Wrapping(base));
  }

  // Cuts `box` down to the pieces [begin, end) of `axis`.
  TILE_INLINE void Narrow(Box<Plan>& box, auto axis, i64 begin, i64 end) const {
    box.begin[axis] = static_cast<Index>(begin) * Edge(axis);
    if (end < Count(axis)) box.end[axis] = static_cast<Index>(end) * Edge(axis);
  }

  [[nodiscard]] TILE_INLINE Box<Plan> TileAt(Index number) const {
    Box<Plan> box;
    Unroll<kRank>([&](auto axis) TILE_LAMBDA { box.end[axis] = Size(axis); });
    if constexpr (Plan::kSwizzles) {
      number = static_cast<Index>(Swizzled(Wrapping(number), Wrapping(Total<kDown>()),
                                           Wrapping(Total<kAcross>()), Wrapping(Total<kStrip>())));
    }
    Unroll<Plan::kResults.size>([&](auto i) TILE_LAMBDA {
      constexpr Fixed<Plan::kResults.size - 1 - i> kAxis;
      Index place = kAxis == 0 ? number : TakeDigit(number, Count(kAxis));
      if constexpr (Plan::kReversed.Has(kAxis)) place = Count(kAxis) - 1 - place;
      if constexpr (Plan::kCounts[kAxis] != 1) Narrow(box, kAxis, place, place + 1);
    });
    return box;
  }

  TILE_INLINE void TakeTurn(Index turn, auto visit) const {
    Block<Plan> share{};
    if constexpr (kMerges) {
      share = PartialsOf(number_);
    } else if constexpr (Plan::kShared) {
      if (!FindStreamedShare(turn, share)) return;
    } else if (!FindShare(turn, share)) {
      return;
    }
    Flatten(share.box);
    share.partial_stride = Total<kBlocks>();
    share.partial *= share.partial_stride;

    if constexpr (Plan::kOneBlock) {
      Visit(share, visit);
    } else {
      using Blocks = Cursor<Plan, Plan::kResults>;
      const i64 end = Least(slice_.blocks.end, Blocks::CountOf(share.box));
      Blocks blocks(share.box, slice_.blocks.begin);
      for (i64 number = slice_.blocks.begin; number < end; ++number, blocks.Next()) {
        Block<Plan> block = share;
        block.box.begin = blocks.at();
        block.partial += number;
        Visit(block, visit);
      }
    }
  }

  TILE_INLINE void Visit(Block<Plan> block, auto visit) const {
    const i64 steps = Cursor<Plan, Plan::kReduced>::CountOf(block.box);
    block.steps = {.end = steps};
    if constexpr (Plan::kCarries && !kMerges) {
      block.steps = {.begin = slice_.steps.begin, .end = Least(slice_.steps.end, steps)};
      if (block.steps.size() <= 0) return;
    }
    if constexpr (Plan::kStretch > 0 && !kMerges) {
#pragma unroll 1
      for (const i64 end = block.steps.end; block.steps.begin < end;
           block.steps.begin = block.steps.end) {
        const i64 done = block.steps.begin % Plan::kStretch;
        block.steps.end = Least(end, block.steps.begin - done + Plan::kStretch);
        block.first = done == 0;
        block.last = block.steps.end == steps;
        visit(block);
      }
    } else {
      block.first = block.steps.begin == 0;
      block.last = block.steps.end == steps;
      visit(block);
    }
  }

  TILE_INLINE bool FindShare(Index turn, Block<Plan>& share) const {
    Index number = number_ + (turn * Total<kCubes>());
    if (!Plan::kOneTurn && number >= Total<kTiles>() * Total<kSplits>()) return false;
    share.partial = number;
    Index split = TakeDigit(number, Total<kSplits>());
    share.box = TileAt(number);
    Unroll<kRank - Plan::kResults.size>([&](auto i) TILE_LAMBDA {
      constexpr Fixed<kRank - 1 - i> kAxis;
      if constexpr (Plan::kRuns[kAxis] != 1) {
        const Index run = share.run[kAxis] = TakeDigit(split, Runs(kAxis));
        Narrow(share.box, kAxis, StartOf(run, Runs(kAxis), Count(kAxis)),
               StartOf(run + 1, Runs(kAxis), Count(kAxis)));
      }
    });
    return true;
  }

  // How many steps of each tile stream-K shares out.
  [[nodiscard]] TILE_INLINE i64 StepsPerTile() const {
    if constexpr (kStreams)
      return Count(Fixed<Plan::kSharedAxis>());
    else
      return 1;
  }

  TILE_INLINE bool FindStreamedShare(Index turn, Block<Plan>& share) const {
    const i64 steps = Total<kTiles>() * StepsPerTile();
    const i64 begin = StartOf(number_, Total<kCubes>(), steps);
    const i64 end = StartOf(number_ + 1, Total<kCubes>(), steps);
    const i64 tile = (begin / StepsPerTile()) + turn;
    const i64 first = tile * StepsPerTile();
    if (first >= end) return false;
    share.partial = number_ + tile;
    share.box = TileAt(static_cast<Index>(tile));
    if constexpr (kStreams)
      Narrow(share.box, Fixed<Plan::kSharedAxis>(), Greatest(begin - first, 0), end - first);
    return true;
  }

  [[nodiscard]] TILE_INLINE Block<Plan> PartialsOf(i64 tile) const {
    Block<Plan> share{.box = TileAt(static_cast<Index>(tile))};
    if constexpr (kStreams) {
      const i64 steps = Total<kTiles>() * StepsPerTile();
      const i64 first = PieceOf(tile * StepsPerTile(), Total<kCubes>(), steps);
      share.partial = first + tile;
      share.partials =
          PieceOf(((tile + 1) * StepsPerTile()) - 1, Total<kCubes>(), steps) + 1 - first;
    } else {
      share.partial = tile * Total<kSplits>();
      share.partials = Total<kSplits>();
    }
    return share;
  }

  // The axes of a chain lie end to end in every tensor, so its first can stand for them all.
  TILE_INLINE void Flatten(Box<Plan>& box) const {
    constexpr List kChain = Plan::kChain;
    if constexpr (kChain.size > 1) {
      constexpr int kLine = kChain[0];
      constexpr int kOuter = kChain.Last();
      Index length = 1;
      ForEachAxis<kChain.Outer()>([&](auto axis) TILE_LAMBDA { length *= Size(axis); });
      box.begin[kLine] = box.begin[kOuter] * length;
      box.end[kLine] = box.end[kOuter] * length;
      ForEachAxis<kChain.Inner()>([&](auto axis) TILE_LAMBDA {
        box.begin[axis] = 0;
        box.end[axis] = 1;
      });
    }
  }

  const Argument* geometry_;
  const Slice& slice_;
  Index number_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_CUBE_H_
