// The plain leaf, for any semiring or distance. A warp's units make a grid of 4 by 8, and each
// keeps 4 by 4 sums of every chunk.

#ifndef KERNELS_TILE_CUDA_FMA_H_
#define KERNELS_TILE_CUDA_FMA_H_

#include "kernels/tile/cuda/sums.h"

namespace tilepool::tile {

template <typename Plan>
class FmaLeaf : public Sums<Plan, 1> {
 public:
  using Base = Sums<Plan, 1>;
  using Number = Base::Number;

  static constexpr int kTall = Base::kRows / 4;
  static constexpr int kWide = Base::kColumns / 8;
  static constexpr int kRowThreads = 8;

  TILE_INLINE static u32 RowOf(int row) {
    return Base::PlaneRow() + RowSide::First() + RowSide::Offset(row);
  }
  TILE_INLINE static u32 ColumnOf(int column) {
    return Base::PlaneColumn() + ColumnSide::First() + ColumnSide::Offset(column);
  }
  static constexpr int IndexOf(int row, int column) { return (row * kWide) + column; }

  // It is unrolled for one panel's depth at a time.
  TILE_INLINE void Multiply(Stages<Plan> stages) {
    using Rows = Stages<Plan>::Rows;
    using Columns = Stages<Plan>::Columns;
    constexpr int kDepth = Least(Plan::kPlaneDepth, Rows::kLiveDepth);
    constexpr int kPart = Least(kDepth, 128 / sizeof(Number));
#pragma unroll 1
    for (u32 depth = 0; depth < kDepth; depth += kPart) {
      MultiplyPart<kPart>(stages.rows + Rows::StartOf(0, depth),
                          stages.columns + Columns::StartOf(0, depth));
    }
  }

  TILE_INLINE void Scatter(auto number, Chunk<Number> chunk) const {
    constexpr int kAcross = kWide / 4;
    constexpr int kRun = ColumnSide::kRun;
    const Number* first = this->sums + (number / kAcross * 4 * kWide) + (number % kAcross * 4);
    TILE_UNROLL
    for (int i = 0; i < 16; i += kRun) {
      chunk.template Write<kRun>(RowSide::First() + RowSide::Offset(i / 4),
                                 ColumnSide::First() + ColumnSide::Offset(i % 4),
                                 first + (i / 4 * kWide) + (i % 4));
    }
  }

 private:
  // Which rows or columns a unit has. `kUnits` units, `kApart` threads apart, take turns at them:
  // a line each if lines run that way, and otherwise one each.
  template <typename Operand, int kUnits, int kApart>
  struct Side {
    static constexpr int kRun = Operand::kByDepth ? 1 : kLanes;

    TILE_INLINE static u32 First() { return threadIdx.x / kApart % kUnits * kRun; }
    static constexpr u32 Offset(int i) { return (i / kRun * kUnits * kRun) + (i % kRun); }

    // Reads a line's worth of depth.
    template <int kCount>
    TILE_INLINE static void Read(u32 stage, u32 plane, int depth,
                                 Number (&values)[kCount][kLanes]) {
      using Layout = Stage<Plan, Operand>;
      const u32 mine = Layout::OffsetOf(plane + First(), Base::PlaneDepth());
      TILE_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const int first = i / kRun * kRun;
        const u32 address = Join(stage, mine, Layout::OffsetOf(Offset(first), depth + i - first));
        const Line<Number> line = Unpack<Number>(ReadShared(address));
        TILE_UNROLL
        for (int lane = 0; lane < kLanes; ++lane)
          (Operand::kByDepth ? values[i][lane] : values[first + lane][i - first]) = line[lane];
      }
    }
  };
  using RowSide = Side<typename Plan::Rows, 4, 8>;
  using ColumnSide = Side<typename Plan::Columns, 8, 1>;

  template <int kDepth>
  TILE_INLINE void MultiplyPart(u32 row_stage, u32 column_stage) {
    constexpr int kRun = RowSide::kRun;
    constexpr int kLive = Least(kTall, Pieces(Stages<Plan>::Rows::kLiveWidth, 4 * kRun) * kRun);
    TILE_UNROLL
    for (int depth = 0; depth < kDepth; depth += kLanes) {
      Number rows[kLive][kLanes];
      Number columns[kWide][kLanes];
      RowSide::Read(row_stage, Base::PlaneRow(), depth, rows);
      ColumnSide::Read(column_stage, Base::PlaneColumn(), depth, columns);
      TILE_UNROLL
      for (int k = 0; k < kLanes; ++k) {
        TILE_UNROLL
        for (int i = 0; i < kLive * kWide; ++i)
          this->sums[i] = With(this->sums[i], rows[i / kWide][k], columns[i % kWide][k]);
      }
    }
  }

  TILE_INLINE static Number With(Number sum, Number a, Number b) {
    if constexpr (requires { Plan::kSquares; }) {
      return Plan::kSquares ? MultiplyAdd(a - b, a - b, sum) : sum + Abs(a - b);
    } else if constexpr (kSame<typename Plan::Monoid, Sum<Number>>) {
      return MultiplyAdd(a, b, sum);
    } else {
      return Plan::Monoid::Combine(sum, Plus(a, b));
    }
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_FMA_H_
