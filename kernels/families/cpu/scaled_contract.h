// A contraction of bytes that have a scale for each group, as quantised weights and activations do.
//
// Its plan has what contract.h lists, with integers for Rows and Columns, and also:
//
//   RowScale, ColumnScale  the scale of the group that starts at a point
//   kRowOffset             that has been added to the rows

#ifndef KERNELS_FAMILIES_CPU_SCALED_CONTRACT_H_
#define KERNELS_FAMILIES_CPU_SCALED_CONTRACT_H_

#include "kernels/families/cpu/contract.h"
#include "kernels/tile/cpu/scaled_mma.h"

namespace tilepool::tile {

template <typename Plan>
class ScaledContraction : public Contraction<Plan> {
 public:
  using Base = Contraction<Plan>;
  using Base::Base;

  TILE_INLINE void StageRows(Plan& plan) const {
    Base::StageRows(plan);
    f32* scales = RowScales();
    ForEachPoint<Plan::kRows>(box_, CornerOf<Plan>(box_), [&](auto row) TILE_LAMBDA {
      ForEachGroup(row, [&](i64 group, auto at) TILE_LAMBDA { scales[group] = plan.RowScale(at); });
      scales += Plan::kPitch;
    });
  }

  TILE_INLINE void StageColumns(Plan& plan) const {
    Base::StageColumns(plan);
    for (i64 i = 0; i < panels_ * groups() * kLines; ++i) {
      const i64 panel = i / kLines / groups();
      const i64 group = i / kLines % groups();
      const i32* words = columns_[panel] + (group * kGroupWords * kColumns) + (i % kLines * kLanes);
      GroupsOf(panel)[group].scales[i % kLines] = 0;
      if constexpr (Plan::kRowOffset != 0)
        GroupsOf(panel)[group].corrections[i % kLines] =
            SumOfGroup(words, kColumns) * -Plan::kRowOffset;
    }
    i64 column = 0;
    ForEachPoint<Plan::kColumns>(box_, CornerOf<Plan>(box_), [&](auto first) TILE_LAMBDA {
      ForEachGroup(first, [&](i64 group, auto at) TILE_LAMBDA {
        reinterpret_cast<f32*>(GroupsOf(column / kColumns)[group].scales)[column % kColumns] =
            plan.ColumnScale(at);
      });
      ++column;
    });
  }

  TILE_INLINE void Multiply(Plan& /*plan*/, const Step& step, const Runs& ahead) const {
    const i64 blocks = Pieces(VolumeOf<Plan::kRows>(box_), Plan::kBlockRows);
    const i64 pitch = panels_ * kColumns;
    Prefetcher prefetcher = ahead.Spread(blocks * panels_ * groups());
    const ScaledMma<Plan::kBlockRows, kLines, Plan::kRowOffset != 0> mma;
    for (i64 row = 0; row < blocks * Plan::kBlockRows; row += Plan::kBlockRows) {
      f32* sums = static_cast<f32*>(step.accumulator) + (row * pitch);
      if (step.first) Clear(sums, Plan::kBlockRows * pitch);
      for (i64 panel = 0; panel < panels_; ++panel) {
        const ScaledOperands<kLines, Plan::kPitch> operands = {
            .rows = rows_.base + (row * Plan::kPitch),
            .row_scales = RowScales() + (row * Plan::kPitch),
            .panel = columns_[panel],
            .groups = GroupsOf(panel),
            .count = groups()};
        mma.Multiply(operands, sums + (panel * kColumns), pitch, prefetcher);
      }
    }
  }

 private:
  using Base::box_;
  using Base::columns_;
  using Base::panels_;
  using Base::rows_;

  static constexpr int kLines = Plan::kBlockLines;
  static constexpr int kColumns = Base::kBlockColumns;

  [[nodiscard]] TILE_INLINE i64 groups() const { return rows_.words / kGroupWords; }

  // Each row's scales follow its words, and the columns' groups follow their panels.
  [[nodiscard]] TILE_INLINE f32* RowScales() const {
    return reinterpret_cast<f32*>(rows_.base + rows_.words);
  }
  [[nodiscard]] TILE_INLINE GroupOfColumns<kLines>* GroupsOf(i64 panel) const {
    return reinterpret_cast<GroupOfColumns<kLines>*>(columns_[panels_]) + (panel * groups());
  }

  TILE_INLINE void ForEachGroup(const Point<Plan>& start, auto visit) const {
    constexpr List kStrides = Plan::kWhole.Filled(1).With(Plan::kReduced.Last(), kByteDotTerms);
    i64 group = 0;
    ForEachPoint<Plan::kReduced, kStrides>(box_, start,
                                           [&](auto at) TILE_LAMBDA { visit(group++, at); });
  }
};

template <typename Plan>
TILE_INLINE void ContractScaled(Plan& plan, const Step& step) {
  Contract<Plan, ScaledContraction<Plan>>(plan, step);
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_SCALED_CONTRACT_H_
