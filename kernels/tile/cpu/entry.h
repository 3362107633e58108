// The entry point of a CPU kernel. Every plan for a CPU has:
//
//   kWhole    by axis: its extent if every step covers it, and otherwise -1
//   kResults  the result axes, in the order in which they are written
//   kPeels    whether full lines are worth code of their own
//   Write     the epilogue and the store, for one line of results, which it may be told to stream
//
// and whatever its family's header asks for.

#ifndef KERNELS_TILE_CPU_ENTRY_H_
#define KERNELS_TILE_CPU_ENTRY_H_

#include "kernels/tile/cpu/loops.h"    // IWYU pragma: export
#include "kernels/tile/cpu/strided.h"  // IWYU pragma: export
#include "kernels/tile/cpu/tables.h"   // IWYU pragma: export
#include "kernels/tile/plan.h"         // IWYU pragma: export

// Defines the kernel's Entry.
#define TILE_KERNEL(family, Plan)                                         \
  extern "C" int tilepool_step(const tilepool::tile::Argument* arguments, \
                               const tilepool::tile::Step* step) {        \
    Plan plan(arguments);                                                 \
    family(plan, *step);                                                  \
    return plan.fault();                                                  \
  }

// Defines its BoundsEntry. A fault is left for a step to find.
#define TILE_BOUNDS(Plan)                                                                          \
  extern "C" void tilepool_bounds(const tilepool::tile::Argument* arguments,                       \
                                  const tilepool::tile::Span* box, tilepool::tile::Span* bounds) { \
    *bounds = Plan(arguments).Bounds(CornerOf<Plan>(box));                                         \
  }

#endif  // KERNELS_TILE_CPU_ENTRY_H_
