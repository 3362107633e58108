// How one step of an operand lies in shared memory. There is one layout for all leaves and all
// deliveries: the one that TMA writes and wgmma reads.
//
// An operand is a struct in the plan, which has:
//
//   Format       of its elements in a stage. A line of them is 16 bytes
//   kAxes        its own axes, which make its width. With none, it is repeated to `kWidth`
//   kDepthAxes   those that it is multiplied along
//   kByDepth     whether lines run along the depth, or else along the width
//   kDelivery    how it gets there

#ifndef KERNELS_TILE_CUDA_STAGE_H_
#define KERNELS_TILE_CUDA_STAGE_H_

#include "kernels/tile/cuda/box.h"
#include "kernels/tile/cuda/shared.h"

namespace tilepool::tile {

enum class Delivery : u8 { kSync, kAsync, kTma };

// Where a plain operand's line is. Zeros stand for one that is not inside its tensor.
struct Source {
  u64 address;
  bool inside;
};

// Swaps the 16-byte pieces of rows `kBytes` long, so that those of a column lie in different banks.
template <u32 kBytes>
constexpr u32 Swizzle(u32 offset) {
  return offset ^ ((offset >> 3) & (kBytes - 16));
}

// The part of a swizzled offset that merely adds to others, and so can be an instruction's
// constant.
constexpr u32 PlainPart(u32 offset) { return offset & ~0x70U; }

// The address at the sum of two offsets that had no bit in common before they were swizzled.
TILE_INLINE u32 Join(u32 base, u32 offset, u32 constant) {
  return base + (offset ^ (constant - PlainPart(constant))) + PlainPart(constant);
}

// `value`, computed here and kept. NVRTC would otherwise compute it anew in each turn of a loop
// that is short of registers.
TILE_INLINE u32 Kept(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}

// How many of the points of a block with `edges` it takes to reach the last that can be inside
// `sizes`, in which -1 is unknown.
constexpr int LivePoints(List axes, List edges, List sizes) {
  i64 last = 0;
  for (int i = 0; i < axes.size; ++i) {
    const int axis = static_cast<int>(axes[i]);
    const i64 live = sizes[axis] > 0 ? Least(sizes[axis], edges[axis]) : edges[axis];
    last = (last * edges[axis]) + live - 1;
  }
  return static_cast<int>(last + 1);
}

// Rows of lines, cut into panels that are at most 128 bytes wide.
template <typename Plan, typename Operand>
struct Stage {
  using Raw = Operand::Format::Raw;

  static constexpr int kBits = Operand::Format::kBits;
  static constexpr int kWidth = Operand::kWidth;
  static constexpr int kDepth = VolumeOf(Operand::kDepthAxes, Plan::kBlock);
  // What lies beyond these is padding, which a leaf may leave out.
  static constexpr int kLiveWidth = LivePoints(Operand::kAxes, Plan::kBlock, Plan::kSizes);
  static constexpr int kLiveDepth = LivePoints(Operand::kDepthAxes, Plan::kBlock, Plan::kSizes);

  static constexpr int kRows = Operand::kByDepth ? kWidth : kDepth;
  static constexpr int kRowBytes = (Operand::kByDepth ? kDepth : kWidth) * kBits / 8;
  static constexpr int kPanelWidth = Least(kRowBytes, 128);  // In bytes.
  static constexpr int kPanelBytes = kRows * kPanelWidth;
  static constexpr int kBytes = kRows * kRowBytes;
  static constexpr int kScaleBytes = [] {  // Which follow the codes of a block-scaled operand.
    if constexpr (kBits == 4) return kWidth * kDepth / Operand::kScaleGroup;
    return 0;
  }();
  static constexpr u32 kRoom = Pieces(kBytes + kScaleBytes, kStageAlignment) *
                               kStageAlignment;  // Up to where the next may start.

  static constexpr u32 Unswizzled(u32 row, u32 byte) {
    return (byte / kPanelWidth * kPanelBytes) + (row * kPanelWidth) + (byte % kPanelWidth);
  }
  static constexpr u32 OffsetInRow(u32 row, u32 byte) {
    return Swizzle<kPanelWidth>(Unswizzled(row, byte));
  }

  // Of an element, before and after the swizzle.
  static constexpr u32 StartOf(u32 width, u32 depth) {
    return Operand::kByDepth ? Unswizzled(width, depth * kBits / 8)
                             : Unswizzled(depth, width * kBits / 8);
  }
  static constexpr u32 OffsetOf(u32 width, u32 depth) {
    return Swizzle<kPanelWidth>(StartOf(width, depth));
  }
};

// The stages of a product's two operands.
template <typename Plan>
struct Stages {
  using Rows = Stage<Plan, typename Plan::Rows>;
  using Columns = Stage<Plan, typename Plan::Columns>;

  static constexpr u32 kBytes = Rows::kRoom + Columns::kRoom;

  // A contraction's, of which `kStages` start the shared memory.
  TILE_INLINE static Stages At(u32 number) {
    const u32 rows = SharedMemory() + (number * kBytes);
    return {.rows = rows, .columns = rows + Rows::kRoom};
  }

  u32 rows;
  u32 columns;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_STAGE_H_
