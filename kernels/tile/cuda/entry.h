// The entry points of a CUDA kernel. Every plan for a GPU has:
//
//   kThreads, kMergeThreads   in a thread block of each pass
//   kMembers, kMergeMembers   the thread blocks of a cube. In the main pass they are a cluster,
//   kClusterAxis              and each has one of the share's blocks along this axis
//   kResults, kReduced        the axes of each kind, outermost first
//   kBlock                    by axis: what a cube covers in one step
//   kEven                     the axes on which no step overhangs its share
//   kWholeLines               those on which no line does
//   kChain                    the line axis, then the axes that it runs on into
//   kSizes, kEdges, kCounts, kRuns, kLaunchCounts   the geometry, with -1 for what is an argument
//   kScalars                  the arguments that a Slice may have in a table
//   kReversed, kSwizzles      the order of tiles
//   kShared, kSharedAxis      whether cubes share tiles by stream-K, and along what; or -1
//   kSplits                   whether a merge follows
//   kOneTurn, kOneBlock, kCarries   which of a slice's ranges can matter
//   kStretch                  0, or after how many steps a block's sums are put aside
//   Write                     evaluates a line of results, and returns what stores it
//
// and whatever its family's header asks for.

#ifndef KERNELS_TILE_CUDA_ENTRY_H_
#define KERNELS_TILE_CUDA_ENTRY_H_

#include "kernels/tile/cuda/cube.h"  // IWYU pragma: export
#include "kernels/tile/plan.h"       // IWYU pragma: export

namespace tilepool::tile {

template <int kCount>
struct Arguments {
  Argument items[kCount];
};

// The driver's description of a tensor, for TMA.
struct alignas(64) TensorMap {
  u8 opaque[128];
};

// What a family is handed besides the plan.
template <typename Plan, bool kMerges>
struct Launch {
  Cube<Plan, kMerges> cube;
  const Slice& slice;
  const TensorMap* maps[6];
};

template <typename Plan, bool kMerges>
TILE_INLINE void Enter(auto family, const Slice& slice, const Argument* arguments,
                       const auto*... maps) {
#if __CUDA_ARCH__ >= 900
  // A launch may start before the last has ended, which hides the time that starting takes.
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
  auto* const fault = static_cast<volatile int*>(PointerTo(slice.fault));  // Any thread may set it.
  // No thread of this launch writes the earlier fault, so all of them return or none does.
  if (slice.earlier_fault != 0) {
    if (const int earlier = *static_cast<const int*>(PointerTo(slice.earlier_fault))) {
      *fault = earlier;
      return;
    }
  }
  Plan plan(arguments);
  if (slice.scalars != 0) {
    Unroll<Plan::kScalars.size>([&](auto i) TILE_LAMBDA {
      plan.Replace(Fixed<Plan::kScalars[i]>(),
                   static_cast<const Argument*>(PointerTo(slice.scalars))[i]);
    });
  }
  family(plan,
         Launch<Plan, kMerges>{
             .cube = {arguments + Plan::kArguments, slice}, .slice = slice, .maps = {maps...}});
  if (plan.fault() != 0) *fault = plan.fault();
}

}  // namespace tilepool::tile

#define TILE_MAP(name) , const __grid_constant__ tilepool::tile::TensorMap name
#define TILE_MAPS_0
#define TILE_MAPS_1 TILE_MAP(a)
#define TILE_MAPS_2 TILE_MAPS_1 TILE_MAP(b)
#define TILE_MAPS_3 TILE_MAPS_2 TILE_MAP(c)
#define TILE_MAPS_4 TILE_MAPS_3 TILE_MAP(d)
#define TILE_MAPS_5 TILE_MAPS_4 TILE_MAP(e)
#define TILE_MAPS_6 TILE_MAPS_5 TILE_MAP(f)
#define TILE_ADDRESSES_0
#define TILE_ADDRESSES_1 , &a
#define TILE_ADDRESSES_2 , &a, &b
#define TILE_ADDRESSES_3 , &a, &b, &c
#define TILE_ADDRESSES_4 , &a, &b, &c, &d
#define TILE_ADDRESSES_5 , &a, &b, &c, &d, &e
#define TILE_ADDRESSES_6 , &a, &b, &c, &d, &e, &f

#define TILE_ENTRY(name, family, Plan, merges, threads, arguments, maps)                          \
  extern "C" __global__ void __launch_bounds__(threads, Plan::kResident)                          \
      name(const tilepool::tile::Slice slice,                                                     \
           const __grid_constant__ tilepool::tile::Arguments<arguments> words TILE_MAPS_##maps) { \
    tilepool::tile::Enter<Plan, merges>([](auto& plan, const auto& launch)                        \
                                            TILE_LAMBDA { family(plan, launch); },                \
                                        slice, words.items TILE_ADDRESSES_##maps);                \
  }

// These define the two entry points, given how many arguments and tensor maps they take.
#define TILE_MAIN(family, Plan, arguments, maps) \
  TILE_ENTRY(tilepool_main, family, Plan, false, Plan::kThreads, arguments, maps)
#define TILE_MAIN_IN_CLUSTERS(family, Plan, arguments, maps)                            \
  TILE_ENTRY(__cluster_dims__(Plan::kMembers, 1, 1) tilepool_main, family, Plan, false, \
             Plan::kThreads, arguments, maps)
#define TILE_MERGE(family, Plan, arguments, maps) \
  TILE_ENTRY(tilepool_merge, family, Plan, true, Plan::kMergeThreads, arguments, maps)

#endif  // KERNELS_TILE_CUDA_ENTRY_H_
