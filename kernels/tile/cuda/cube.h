// Which shares a cube takes, and which of their blocks and steps fall to this slice.

#ifndef KERNELS_TILE_CUDA_CUBE_H_
#define KERNELS_TILE_CUDA_CUBE_H_

#include "kernels/tile/cuda/box.h"
#include "kernels/tile/cuda/grid.h"
#include "kernels/tile/cuda/slice.h"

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

  // Whether it only repeats the block of the cluster's other member, and so has no results.
  bool is_spare = false;
};

template <typename Plan, bool kMerges>
class Cube {
 public:
  // The thread blocks of one cube.
  static constexpr u32 kMembers = kMerges ? Plan::kMergeMembers : Plan::kMembers;
  TILE_INLINE static u32 Member() { return blockIdx.x % kMembers; }

  TILE_INLINE Cube(const Argument* geometry, const Slice& slice)
      : grid_(geometry),
        slice_(slice),
        number_(static_cast<Index>(slice.cubes.begin + (blockIdx.x / kMembers))) {}

  // The slice's cube `number`.
  [[nodiscard]] TILE_INLINE Cube Other(u32 number) const {
    Cube other = *this;
    other.number_ = static_cast<Index>(slice_.cubes.begin + number);
    return other;
  }

  // Calls `visit(block)`, in the same way in all threads.
  TILE_INLINE void ForEachBlock(auto visit) const {
    if constexpr (kHasWholeTile || Plan::kOneTurn) {
      TakeTurn(0, visit);
    } else {
      const auto end =
          static_cast<Index>(Least(slice_.turns.end, grid_.template Total<&LaunchCounts::turns>()));
      for (auto turn = static_cast<Index>(slice_.turns.begin); turn < end; ++turn)
        TakeTurn(turn, visit);
    }
  }

  TILE_INLINE Index Size(auto axis) const { return grid_.Size(axis); }
  TILE_INLINE Index Runs(auto axis) const { return grid_.Runs(axis); }
  // On the last axis that has several.
  [[nodiscard]] TILE_INLINE Index tiles_across() const {
    return grid_.template Total<&LaunchCounts::across>();
  }

 private:
  // A scan's second pass has the same shares as its first.
  static constexpr bool kHasWholeTile = kMerges && !requires { Plan::kRevisits; };

  TILE_INLINE void TakeTurn(Index turn, auto visit) const {
    const Numbering<Grid<Plan>> numbering(grid_);
    Block<Plan> share{.box = grid_.Whole()};
    if constexpr (kHasWholeTile) {
      numbering.FindPartials(number_, share);
    } else if (!numbering.FindShare(number_, turn, Plan::kOneTurn, share)) {
      return;
    }
    Flatten(share.box);
    share.partial_stride = grid_.template Total<&LaunchCounts::blocks>();
    share.partial *= share.partial_stride;

    if constexpr (kMembers > 1 && !kMerges) {
      constexpr int kAxis = Plan::kClusterAxis;
      const Index begin =
          share.box.begin[kAxis] + static_cast<Index>(Member() * Fixed<Plan::kBlock[kAxis]>());
      share.is_spare = begin >= share.box.end[kAxis];
      if (!share.is_spare) share.box.begin[kAxis] = begin;
      share.partial += Member();
      Visit(share, visit);
    } else if constexpr (Plan::kOneBlock) {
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
    if constexpr (Plan::kCarries && !kHasWholeTile) {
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

  Grid<Plan> grid_;
  const Slice& slice_;
  Index number_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_CUBE_H_
