// The quick way out for a plain result whose epilogue is short: the plan's Finish takes the sums
// where they lie, and TMA stores them while the warp goes on. The plan has kStoresByTma, and then:
//
//   Result   with a Format, and what tma.h lists
//   Finish   a line of results, with their bits as they are stored, given PairedLanes of sums

#ifndef KERNELS_TILE_CUDA_TMA_DRAIN_H_
#define KERNELS_TILE_CUDA_TMA_DRAIN_H_

#include "kernels/tile/cuda/drain.h"
#include "kernels/tile/cuda/tma.h"

namespace tilepool::tile {

// Each warp has two buffers of 16 rows. Without kStoresByTma, it is a Drain.
template <typename Plan>
class TmaDrain {
 public:
  static constexpr u32 kBufferBytes = 16 * 128;

  TILE_INLINE TmaDrain(u32 room, const TensorMap* const* maps) : room_(room), maps_(maps) {}

  template <typename Leaf>
  TILE_INLINE void operator()(Plan& plan, const Block<Plan>& block, const Leaf& leaf,
                              const auto&... others) {
    if constexpr (Plan::kStoresByTma) {
      // All come first, so that the epilogue's loads are under way together.
      Bits<2 * sizeof(typename Plan::Result::Format::Raw)> pairs[Leaf::kCount / 2];
      TILE_UNROLL
      for (int row = 0; row < Leaf::kTall; ++row) FinishRow(plan, block, leaf, row, pairs);
      Store<Leaf>(block, pairs);
    } else {
      Drain(plan, block, room_, leaf, others...);
    }
  }

  // The buffers must outlive the stores.
  TILE_INLINE static void Close() {
    if (Plan::kStoresByTma && Issues())
      asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  }

 private:
  TILE_INLINE static bool Issues() { return threadIdx.x % kPlaneThreads == 0; }

  template <typename Leaf>
  TILE_INLINE static void FinishRow(Plan& plan, const Block<Plan>& block, const Leaf& leaf, int row,
                                    auto* pairs) {
    constexpr int kAxis = Plan::Columns::kAxes.Last();
    constexpr int kUsed = Least(kLanes, Leaf::kWide);
    TILE_UNROLL
    for (int first = 0; first < Leaf::kWide; first += kUsed) {
      const Point<Plan> at = ResultAt(block, Leaf::RowOf(row), Leaf::ColumnOf(first));
      const Index left = Plan::kEven.Has(kAxis) ? 4 * kUsed : block.box.end[kAxis] - at[kAxis];
      const auto raw = plan.Finish(
          Clamped<Plan, Plan::kResults>(at, block.box.begin, block.box.end),
          PairedLanes{static_cast<int>(Least(left, 4 * kUsed))}, LineOf([&](int i) TILE_LAMBDA {
            return leaf.sums[Leaf::IndexOf(row, first + (i % kUsed))];
          }));
      TILE_UNROLL
      for (int i = 0; i < kUsed; ++i)
        SetField(pairs[Leaf::IndexOf(row, first + i) / 2].words, i % 2, raw[i]);
    }
  }

  template <typename Leaf>
  TILE_INLINE void Store(const Block<Plan>& block, const auto* pairs) {
    using Result = Plan::Result;
    constexpr u32 kBytes = sizeof(typename Result::Format::Raw);
    constexpr u32 kRowBytes = Least(Leaf::kColumns * kBytes, 128);
    constexpr int kColumns = kRowBytes / kBytes;
    constexpr int kAcross = Leaf::kColumns / kColumns;
    const u32 buffers = room_ + (threadIdx.x / kPlaneThreads * 2 * kBufferBytes);
    const u32 mine = Swizzle<kRowBytes>((Leaf::Row() * kRowBytes) + (Leaf::Column() * kBytes));
    TILE_UNROLL
    for (int box = 0; box < Leaf::kRows / 16 * kAcross; ++box, turn_ ^= kBufferBytes) {
      if (Issues()) asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
      __syncwarp();
      TILE_UNROLL
      for (int i = 0; i < kColumns / 4; ++i) {
        const u32 offset = (i % 2 * 8 * kRowBytes) + (i / 2 * 8 * kBytes);
        WriteShared(Join(buffers + turn_, mine, Swizzle<kRowBytes>(offset)),
                    pairs[(box * kColumns / 4) + i]);
      }
      FenceForAsyncReaders();
      __syncwarp();
      if (Issues()) {
        StoreBox<Result::kMapAxes>(
            buffers + turn_, maps_[Result::kMap],
            ResultAt(block, Leaf::WarpRow() + (box / kAcross * Leaf::kRowStride),
                     Leaf::PlaneColumn() + (box % kAcross * kColumns)));
      }
    }
  }

  u32 room_;
  u32 turn_ = 0;
  const TensorMap* const* maps_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_TMA_DRAIN_H_
