// Copies of whole boxes by the tensor memory accelerator, which clips them to their tensors. An
// operand or a result that goes this way has:
//
//   kMap      which of the kernel's tensor maps is its own
//   kMapAxes  the axes that give that map's coordinates, innermost first

#ifndef KERNELS_TILE_CUDA_TMA_H_
#define KERNELS_TILE_CUDA_TMA_H_

#include "kernels/tile/cuda/drain.h"
#include "kernels/tile/cuda/ring.h"

namespace tilepool::tile {

// The first filler does it.
template <typename Plan>
TILE_INLINE void PrefetchMaps(const Launch<Plan, false>& launch) {
  if (threadIdx.x != Plan::kMergeThreads) return;
  TILE_UNROLL
  for (const TensorMap* map : launch.maps) {
    if (map != nullptr) asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
  }
}

template <List kAxes>
TILE_INLINE void LoadBox(u32 to, const TensorMap* map, const auto& at, Barrier landed) {
  i32 place[5] = {};
  Unroll<kAxes.size>([&](auto i)
                         TILE_LAMBDA { place[i] = static_cast<i32>(at[Fixed<kAxes[i]>()]); });
#define TILE_LOAD(rank, coordinates)                                                         \
  if constexpr (kAxes.size == (rank))                                                        \
  asm volatile("cp.async.bulk.tensor." #rank                                                 \
               "d.shared::cluster.global.mbarrier::complete_tx::bytes"                       \
               " [%0], [%1, {" coordinates "}], [%2];" ::"r"(to),                            \
               "l"(map), "r"(landed.address()), "r"(place[0]), "r"(place[1]), "r"(place[2]), \
               "r"(place[3]), "r"(place[4])                                                  \
               : "memory")
  TILE_LOAD(2, "%3, %4");
  TILE_LOAD(3, "%3, %4, %5");
  TILE_LOAD(4, "%3, %4, %5, %6");
  TILE_LOAD(5, "%3, %4, %5, %6, %7");
#undef TILE_LOAD
}

template <List kAxes>
TILE_INLINE void StoreBox(u32 from, const TensorMap* map, const auto& at) {
  i32 place[5] = {};
  Unroll<kAxes.size>([&](auto i)
                         TILE_LAMBDA { place[i] = static_cast<i32>(at[Fixed<kAxes[i]>()]); });
#define TILE_STORE(rank, coordinates)                                                              \
  if constexpr (kAxes.size == (rank))                                                              \
  asm volatile("cp.async.bulk.tensor." #rank "d.global.shared::cta.bulk_group [%1, {" coordinates  \
               "}], [%0];" ::"r"(from),                                                            \
               "l"(map), "r"(place[0]), "r"(place[1]), "r"(place[2]), "r"(place[3]), "r"(place[4]) \
               : "memory")
  TILE_STORE(2, "%2, %3");
  TILE_STORE(3, "%2, %3, %4");
  TILE_STORE(4, "%2, %3, %4, %5");
  TILE_STORE(5, "%2, %3, %4, %5, %6");
#undef TILE_STORE
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// What TMA delivers of each step.
template <typename Plan, typename Operand>
inline constexpr u32 kTmaBytes =
    Operand::kDelivery == Delivery::kTma ? Stage<Plan, Operand>::kBytes : 0;

// Fills the stage of an operand that TMA delivers, a panel at a time. One thread calls it.
template <typename Plan, typename Operand>
TILE_INLINE void LoadStage(u32 stage, const TensorMap* const* maps, Point<Plan> at,
                           Barrier landed) {
  using Layout = Stage<Plan, Operand>;
  if constexpr (Operand::kDelivery == Delivery::kTma) {
    TILE_UNROLL
    for (int offset = 0; offset < Layout::kBytes; offset += Layout::kPanelBytes) {
      LoadBox<Operand::kMapAxes>(stage + offset, maps[Operand::kMap], at, landed);
      at[Fixed<Operand::kMapAxes[0]>()] += Layout::kPanelWidth / sizeof(typename Layout::Raw);
    }
  }
}

// The quick way out for a plain result whose epilogue needs nothing but the sum: the plan's Finish
// takes the sums where they lie, and TMA stores them while the warp goes on. Each warp has two
// buffers of 16 rows.
template <typename Plan>
class TmaDrain {
 public:
  static constexpr u32 kBufferBytes = 16 * 128;

  TILE_INLINE TmaDrain(u32 buffers, const TensorMap* const* maps)
      : buffer_(buffers + (threadIdx.x / kPlaneThreads * 2 * kBufferBytes)), maps_(maps) {}

  template <typename Leaf>
  TILE_INLINE void operator()(Plan& plan, const Block<Plan>& block, const Leaf& leaf) {
    using Result = Plan::Result;
    using Raw = Result::Format::Raw;
    constexpr u32 kRowBytes = Least(Leaf::kColumns * sizeof(Raw), 128);
    constexpr int kColumns = kRowBytes / sizeof(Raw);
    constexpr int kAcross = Leaf::kColumns / kColumns;
    const u32 mine = Swizzle<kRowBytes>((Leaf::Row() * kRowBytes) + (Leaf::Column() * sizeof(Raw)));
    TILE_UNROLL
    for (int box = 0; box < Leaf::kRows / 16 * kAcross; ++box, turn_ ^= kBufferBytes) {
      if (Issues()) asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
      __syncwarp();
      TILE_UNROLL
      for (int first = 0; first < kColumns / 2; first += kLanes) {
        const auto* sums = leaf.sums + (box * kColumns / 2) + first;
        const Line<Raw> raw = plan.Finish(LineOf([&](int i) TILE_LAMBDA { return sums[i]; }));
        TILE_UNROLL
        for (int i = 0; i < kLanes; i += 2) {
          Bits<2 * sizeof(Raw)> pair;
          SetField(pair.words, 0, raw[i]);
          SetField(pair.words, 1, raw[i + 1]);
          const u32 offset = (i % 4 * 4 * kRowBytes) + ((first + i) / 4 * 8 * sizeof(Raw));
          WriteShared(Join(buffer_ + turn_, mine, Swizzle<kRowBytes>(offset)), pair);
        }
      }
      FenceForAsyncReaders();
      __syncwarp();
      if (Issues()) {
        StoreBox<Result::kMapAxes>(
            buffer_ + turn_, maps_[Result::kMap],
            ResultAt(block, Leaf::WarpRow() + (box / kAcross * Leaf::kRowStride),
                     Leaf::PlaneColumn() + (box % kAcross * kColumns)));
      }
    }
  }

  // The buffers must outlive the stores.
  TILE_INLINE static void Finish() {
    if (Issues()) asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  }

 private:
  TILE_INLINE static bool Issues() { return threadIdx.x % kPlaneThreads == 0; }

  u32 buffer_;
  u32 turn_ = 0;
  const TensorMap* const* maps_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_TMA_H_
