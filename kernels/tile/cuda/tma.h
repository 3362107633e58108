// Copies of whole boxes by the tensor memory accelerator, which clips them to their tensors. An
// operand or a result that goes this way has:
//
//   kMap      which of the kernel's tensor maps is its own
//   kMapAxes  the axes that give that map's coordinates, innermost first

#ifndef KERNELS_TILE_CUDA_TMA_H_
#define KERNELS_TILE_CUDA_TMA_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/ring.h"
#include "kernels/tile/cuda/stage.h"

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

// With `kToCluster`, both members get the box, each at `to`, and each its own `landed` hears of it.
template <List kAxes, bool kToCluster>
TILE_INLINE void LoadBox(u32 to, const TensorMap* map, const auto& at, Barrier landed) {
  i32 place[5] = {};
  Unroll<kAxes.size>([&](auto i)
                         TILE_LAMBDA { place[i] = static_cast<i32>(at[Fixed<kAxes[i]>()]); });
#define TILE_COPY(rank, coordinates, how, members)                                           \
  asm volatile("cp.async.bulk.tensor." #rank                                                 \
               "d.shared::cluster.global.mbarrier::complete_tx::bytes" how                   \
               " [%0], [%1, {" coordinates "}], [%2]" members ";" ::"r"(to),                 \
               "l"(map), "r"(landed.address()), "r"(place[0]), "r"(place[1]), "r"(place[2]), \
               "r"(place[3]), "r"(place[4]), "h"(u16{3})                                     \
               : "memory")
#define TILE_LOAD(rank, coordinates)                             \
  if constexpr (kAxes.size == (rank) && kToCluster)              \
    TILE_COPY(rank, coordinates, ".multicast::cluster", ", %8"); \
  else if constexpr (kAxes.size == (rank))                       \
  TILE_COPY(rank, coordinates, "", "")
  TILE_LOAD(2, "%3, %4");
  TILE_LOAD(3, "%3, %4, %5");
  TILE_LOAD(4, "%3, %4, %5, %6");
  TILE_LOAD(5, "%3, %4, %5, %6, %7");
#undef TILE_LOAD
#undef TILE_COPY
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
template <typename Plan, typename Operand, bool kToCluster = false>
TILE_INLINE void LoadStage(u32 stage, const TensorMap* const* maps, Point<Plan> at,
                           Barrier landed) {
  using Layout = Stage<Plan, Operand>;
  if constexpr (Operand::kDelivery == Delivery::kTma) {
    TILE_UNROLL
    for (int offset = 0; offset < Layout::kBytes; offset += Layout::kPanelBytes) {
      LoadBox<Operand::kMapAxes, kToCluster>(stage + offset, maps[Operand::kMap], at, landed);
      at[Fixed<Operand::kMapAxes[0]>()] += Layout::kPanelWidth / sizeof(typename Layout::Raw);
    }
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_TMA_H_
