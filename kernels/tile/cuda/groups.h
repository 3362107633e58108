// Multiplies a step in **groups**: parts of its depth whose sums start afresh, and are then scaled
// and added in f32. Tensor cores sum 8-bit floats with few bits, so those always go this way, and
// so do 8-bit codes with block scales. The plan has kGroup, their depth or else 0, and an operand:
//
//   kScaled          whether the plan has a Scale for it, which is the same throughout a group
//   kScaleIsUniform  whether that is also the same throughout a plane's width

#ifndef KERNELS_TILE_CUDA_GROUPS_H_
#define KERNELS_TILE_CUDA_GROUPS_H_

#include "kernels/tile/cuda/operand_types.h"
#include "kernels/tile/cuda/stage.h"

namespace tilepool::tile {

// The scales of one group, for a thread's sums.
template <typename Plan, typename Leaf>
class Scales {
 public:
  // `at` is the group's first point.
  TILE_INLINE Scales(Plan& plan, const Point<Plan>& at, const Point<Plan>& end) {
    TILE_UNROLL
    for (int i = 0; i < Leaf::kTall; ++i)
      rows_[i] = Evaluate<typename Plan::Rows>(plan, at, end, Leaf::RowOf(i));
    TILE_UNROLL
    for (int i = 0; i < kHeld; ++i) {
      const u32 column = kDealt ? (i * kPlaneThreads) + (threadIdx.x % kPlaneThreads) : 0;
      columns_[i] = Evaluate<Columns>(plan, at, end, Leaf::PlaneColumn() + column);
    }
  }

  // `group` has the sums of one of the leaf's parts of the rows.
  // NOLINTNEXTLINE(readability-non-const-parameter): it adds to them.
  TILE_INLINE void AddScaled(const auto* group, int part, f32* sums) const {
    constexpr int kTall = Leaf::kTall / Leaf::kGroupParts;
    TILE_UNROLL
    for (int column = 0; column < Leaf::kWide; ++column) {
      // A thread has 8 of each 32 columns.
      const f32 scale = kDealt ? __shfl_sync(~0U, columns_[column / 8 % kHeld],
                                             Leaf::ColumnOf(column) % kPlaneThreads)
                               : columns_[0];
      TILE_UNROLL
      for (int row = 0; row < kTall; ++row) {
        f32& sum = sums[Leaf::IndexOf((part * kTall) + row, column)];
        sum = MultiplyAdd(AsFloat(group[Leaf::IndexOf(row, column)]),
                          rows_[(part * kTall) + row] * scale, sum);
      }
    }
  }

 private:
  using Columns = Plan::Columns;

  // Each lane of a warp loads the scales of different columns, and hands them round.
  static constexpr bool kDealt = Columns::kScaled && !Columns::kScaleIsUniform;
  static constexpr int kHeld = kDealt ? Leaf::kColumns / kPlaneThreads : 1;

  // Beyond the share there are only zeros to scale.
  template <typename Operand>
  TILE_INLINE static f32 Evaluate(Plan& plan, const Point<Plan>& at, const Point<Plan>& end,
                                  u32 place) {
    if constexpr (Operand::kScaled) {
      if (!IsInside<Plan, Plan::kReduced>(at, end)) return 0;
      const Point<Plan> moved = Moved<Operand::kAxes, Plan::kBlock>(at, place);
      return plan.Scale(Operand(), Clamped<Plan, Operand::kAxes>(moved, at, end));
    } else {
      return 1;
    }
  }

  TILE_INLINE static f32 AsFloat(f32 sum) { return sum; }

  // Two adds are quicker than a conversion. They are exact below 2 to the 22, which 128 products
  // stay under unless both sides are unsigned.
  TILE_INLINE static f32 AsFloat(i32 sum) {
    if constexpr (kSame<typename Plan::Rows::Format, U8> && kSame<typename Columns::Format, U8>) {
      return static_cast<f32>(sum);
    } else {
      constexpr f32 kShifter = 0x1.8p23F;
      return BitCast<f32>(sum + BitCast<i32>(kShifter)) - kShifter;
    }
  }

  f32 rows_[Leaf::kTall];
  f32 columns_[kHeld];
};

// Adds the products of the step that starts at `step`, in whichever way the plan has.
template <typename Plan, typename Leaf>
TILE_INLINE void MultiplyStep(Plan& plan, Leaf& leaf, Stages<Plan> stages, const Point<Plan>& step,
                              const Point<Plan>& end) {
  if constexpr (Plan::kGroup == 0) {
    leaf.Multiply(stages);
  } else {
    constexpr int kDepth = Least(Plan::kPlaneDepth, Stages<Plan>::Rows::kLiveDepth);
    Unroll<Pieces(kDepth, Plan::kGroup)>([&](auto group) TILE_LAMBDA {
      constexpr Fixed<group * Plan::kGroup> kFirst;
      const Scales<Plan, Leaf> scales(
          plan, Moved<Plan::kReduced, Plan::kBlock>(step, Leaf::PlaneDepth() + kFirst), end);
      TILE_UNROLL
      for (int part = 0; part < Leaf::kGroupParts; ++part) {
        scales.AddScaled(leaf.MultiplyGroup(stages, kFirst, part), part, leaf.sums);
      }
    });
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_GROUPS_H_
