// Takes a leaf's sums through the epilogue and into the result. Each warp does its own, a chunk at
// a time, so that stores are whole lines and the epilogue's code exists only a few times. The plan
// has kDrainLines: how many of a thread's lines have their loads under way together.

#ifndef KERNELS_TILE_CUDA_DRAIN_H_
#define KERNELS_TILE_CUDA_DRAIN_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/settle.h"
#include "kernels/tile/cuda/sums.h"
#include "kernels/tile/siblings.h"

namespace tilepool::tile {

// The point of a block's result, by its row and column.
template <typename Plan>
TILE_INLINE Point<Plan> ResultAt(const Block<Plan>& block, u32 row, u32 column) {
  return Moved<Plan::Columns::kAxes, Plan::kBlock>(
      Moved<Plan::Rows::kAxes, Plan::kBlock>(block.box.begin, row), column);
}

// The lines of a warp's sums that fall to one thread, numbered chunk by chunk.
template <typename Plan, typename Leaf>
class DrainLines {
 public:
  static constexpr int kPerChunk = kChunkRows * kChunkColumns / kLanes / kPlaneThreads;
  static constexpr int kChunks = Leaf::kRows / kChunkRows * (Leaf::kColumns / kChunkColumns);

  // `room` is shared memory for a chunk of each warp.
  TILE_INLINE DrainLines(const Block<Plan>& block, u32 room)
      : block_(block),
        chunk_{.base = room + (threadIdx.x / kPlaneThreads * decltype(chunk_)::kBytes)} {}

  // `kCount` lines from `first` on, which is a multiple of that. With `is_there`, the warp's chunk
  // still has this leaf's lines before `first`.
  template <int kCount>
  TILE_INLINE auto Read(const Leaf& leaf, u32 first, bool is_there) const {
    return ForEachMember<kCount>([&](u32 i) TILE_LAMBDA {
      const u32 line = first + i;
      if (line % kPerChunk == 0 || (i == 0 && !is_there)) {
        __syncwarp();
        Unroll<kChunks>([&](auto which) TILE_LAMBDA {
          if (line / kPerChunk == which) leaf.Scatter(which, chunk_);
        });
        __syncwarp();
      }
      return chunk_.Read(RowInChunk(line), ColumnInChunk());
    });
  }

  // Evaluates the epilogue of `kCount` lines, given `total(i)` for each, and then stores them.
  template <int kCount>
  TILE_INLINE void Write(Plan& plan, u32 first, auto total) const {
    const Point<Plan>& end = block_.box.end;
    if constexpr (kCount == 1) {
      if (!IsWanted(first)) return;
      WithLanes<Plan, kLineAxis>(At(first), end, [&](auto lanes) TILE_LAMBDA {
        plan.Write(At(first), lanes, total(0))();
      });
    } else {
      static_assert(Plan::kWholeLines.Has(kLineAxis));
      const auto evaluate = [&](int i) TILE_LAMBDA {
        if constexpr (Plan::kEven.HasAll(Plan::kResults) && !kOneRow) {
          return plan.Write(At(first + i), AllLanes(), total(i));
        } else {
          return plan.Write(Clamped<Plan, Plan::kResults>(At(first + i), block_.box.begin, end),
                            IsWanted(first + i), total(i));
        }
      };
      EvaluateThenStore<kCount>(evaluate);
    }
  }

  // The first point of a line.
  [[nodiscard]] TILE_INLINE Point<Plan> At(u32 line) const {
    return ResultAt(block_, RowOf(line), ColumnOf(line));
  }

  // Whether it is inside the share, and repeats no other.
  [[nodiscard]] TILE_INLINE bool IsWanted(u32 line) const {
    const bool repeats = (kOneRow && RowOf(line) > 0) || (kLineAxis < 0 && ColumnOf(line) > 0);
    return !repeats && IsInside<Plan, Plan::kResults>(At(line), block_.box.end);
  }

 private:
  static constexpr int kAcross = Leaf::kColumns / kChunkColumns;
  static constexpr u32 kLinesPerRow = kChunkColumns / kLanes;
  static constexpr bool kOneRow = Plan::Rows::kAxes.size == 0;
  static constexpr int kLineAxis = Plan::Columns::kAxes.size > 0 ? Plan::Columns::kAxes.Last() : -1;

  TILE_INLINE static u32 RowInChunk(u32 line) {
    return ((line % kPerChunk * kPlaneThreads) + (threadIdx.x % kPlaneThreads)) / kLinesPerRow;
  }
  TILE_INLINE static u32 ColumnInChunk() { return threadIdx.x % kLinesPerRow * kLanes; }

  TILE_INLINE static u32 RowOf(u32 line) {
    return Leaf::WarpRow() + (line / kPerChunk / kAcross * Leaf::kRowStride) + RowInChunk(line);
  }
  TILE_INLINE static u32 ColumnOf(u32 line) {
    return Leaf::PlaneColumn() + (line / kPerChunk % kAcross * kChunkColumns) + ColumnInChunk();
  }

  const Block<Plan>& block_;
  Chunk<typename Leaf::Number> chunk_;
};

// With `others`, the epilogue takes a total of each.
template <typename Plan, typename Leaf, typename... Others>
TILE_INLINE void Drain(Plan& plan, const Block<Plan>& block, u32 room, const Leaf& leaf,
                       const Others&... others) {
  using Lines = DrainLines<Plan, Leaf>;
  constexpr u32 kAll = Lines::kChunks * Lines::kPerChunk;
  constexpr int kCount = Least(Plan::kDrainLines, kAll);
  const Lines lines(block, room);
#pragma unroll 1
  for (u32 turn = 0; turn < kAll / kCount; ++turn) {
    const u32 first = turn * kCount;
    const auto read = [&](const Leaf& one) TILE_LAMBDA {
      return lines.template Read<kCount>(one, first, sizeof...(others) == 0);
    };
    const Each<decltype(read(leaf)), 1 + sizeof...(others)> totals = {
        {read(leaf), read(others)...}};
    lines.template Write<kCount>(plan, first, [&](int i) TILE_LAMBDA {
      if constexpr (sizeof...(others) == 0) {
        return totals[0][i];
      } else {
        return ForEachMember<1 + sizeof...(others)>([&](int j)
                                                        TILE_LAMBDA { return totals[j][i]; });
      }
    });
  }
}

// Starts to bring what the epilogue will read of a block into the L2 cache, if the plan has a
// Prefetch for that.
template <typename Leaf, typename Plan>
TILE_INLINE void PrefetchEpilogue(Plan& plan, const Block<Plan>& block) {
  if constexpr (requires { plan.Prefetch(block.box.begin); }) {
    if (!block.last) return;
#pragma unroll 1
    for (u32 piece = threadIdx.x % kPlaneThreads;
         piece < Leaf::kRows * Leaf::kColumns / kChunkColumns; piece += kPlaneThreads) {
      constexpr u32 kAcross = Leaf::kColumns / kChunkColumns;
      const u32 row = piece / kAcross;
      const Point<Plan> at = ResultAt(
          block, Leaf::WarpRow() + (row / kChunkRows * Leaf::kRowStride) + (row % kChunkRows),
          Leaf::PlaneColumn() + (piece % kAcross * kChunkColumns));
      if (IsInside<Plan, Plan::kResults>(at, block.box.end)) plan.Prefetch(at);
    }
  }
}

// The second pass of a split on tensor cores, in which each member of a cube takes one chunk of
// each warp.
template <typename Plan>
TILE_INLINE void MergeChunk(Plan& plan, const Block<Plan>& block, const Slice& slice, u32 chunk) {
  using Leaf = Plan::Leaf;
  using Lines = DrainLines<Plan, Leaf>;
  constexpr int kSums = Leaf::kCount / Lines::kChunks;
  Leaf leaf;
#pragma unroll 4
  for (i64 i = 0; i < block.partials; ++i) {
    auto partial =
        RecordOf<Plan, Leaf>(PointerTo(slice.partials), block.partial + (i * block.partial_stride));
    partial.Skip(chunk * Leaf::kBytes / Lines::kChunks);
    leaf.template Add<kSums>(partial);
  }
  constexpr int kCount = Least(Plan::kDrainLines, Lines::kPerChunk);
  const Lines lines(block, SharedMemory());
#pragma unroll 1
  for (u32 first = 0; first < Lines::kPerChunk; first += kCount) {
    const auto totals = lines.template Read<kCount>(leaf, first, true);
    lines.template Write<kCount>(plan, (chunk * Lines::kPerChunk) + first,
                                 [&](int i) TILE_LAMBDA { return totals[i]; });
  }
}

// The second pass of a contraction's split, for any leaf.
template <typename Plan>
TILE_INLINE void Contract(Plan& plan, const Launch<Plan, true>& merge) {
  if constexpr (Plan::kMergeMembers > 1) {
    merge.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
      MergeChunk(plan, block, merge.slice, merge.cube.Member());
    });
  } else {
    Merge<typename Plan::Leaf>(merge, [&](const Block<Plan>& block, const auto& leaf) TILE_LAMBDA {
      Drain(plan, block, SharedMemory(), leaf);
    });
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_DRAIN_H_
