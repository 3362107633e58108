// The mma leaf: mma.sync, fed by ldmatrix. A plane is one warp.

#ifndef KERNELS_TILE_CUDA_MMA_H_
#define KERNELS_TILE_CUDA_MMA_H_

#include "kernels/tile/cuda/operand_types.h"
#include "kernels/tile/cuda/sums.h"

namespace tilepool::tile {

// Adds the products of 16 rows and 8 columns, for one instruction's depth.
template <typename Plan, typename Partial>
TILE_INLINE void Mma(Partial* sums, const u32* a, const u32* b) {
#define TILE_MMA(kind)                                                                           \
  asm volatile(                                                                                  \
      "mma.sync.aligned.m16n8k%10.row.col.%11.%12.%13.%11 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "  \
      "{%8, %9}, {%0, %1, %2, %3};"                                                              \
      : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])                               \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "n"(kLeafDepth<Plan>), \
        TILE_TYPE(LeafFormat<Plan>), TILE_TYPE(typename Plan::Rows::Format),                     \
        TILE_TYPE(typename Plan::Columns::Format))
  if constexpr (kIsFloat<Partial>) {
    TILE_MMA("+f");
  } else {
    TILE_MMA("+r");
  }
#undef TILE_MMA
}

template <typename Plan>
class MmaLeaf : public Fragments<Plan, 1> {
 public:
  using Base = Sums<Plan, 1>;
  using Partial = LeafFormat<Plan>::Raw;

  TILE_INLINE void Multiply(Stages<Plan> stages) {
    Multiply<0, Plan::kPlaneDepth>(stages, this->sums);
  }

  // With rows that are in registers, in the order of a leaf's sums.
  TILE_INLINE void Multiply(const u32* rows, u32 columns) {
    Unroll<TurnsIn(0, Plan::kPlaneDepth)>([&](auto turn) TILE_LAMBDA {
      TakeTurn<turn * kLeafDepth<Plan>, Plan::kPlaneDepth / 4>(rows + (4 * turn), columns,
                                                               this->sums);
    });
  }

  // The sums of one group of a step, by themselves.
  static constexpr int kGroupParts = 1;
  TILE_INLINE const Partial* MultiplyGroup(Stages<Plan> stages, auto first, int /*part*/) {
    TILE_UNROLL
    for (int i = 0; i < Base::kCount; ++i) group_[i] = 0;
    Multiply<first, Plan::kGroup>(stages, group_);
    return group_;
  }

 protected:
  using Rows = Plan::Rows;
  using Columns = Plan::Columns;

  // The instructions' tiles, less those that are all padding.
  static constexpr int kDown = Base::kRows / 16;
  static constexpr int kAcross =
      2 * Pieces(Least(Base::kColumns, Stages<Plan>::Columns::kLiveWidth), 16);

  static constexpr int TurnsIn(int first, int depth) {
    return Pieces(Least(depth, Stages<Plan>::Rows::kLiveDepth - first), kLeafDepth<Plan>);
  }

  template <int kFirst, int kDepth>
  TILE_INLINE void Multiply(Stages<Plan> stages, Partial* sums) const {
    Unroll<TurnsIn(kFirst, kDepth)>([&](auto turn) TILE_LAMBDA {
      constexpr int kAt = kFirst + (turn * kLeafDepth<Plan>);
      u32 rows[4 * kDown];
      Read<Rows, kAt>(stages.rows, row_offset_, rows);
      TakeTurn<kAt, 4>(rows, stages.columns, sums);
    });
  }

  // One instruction's depth. The words of each 16 rows are `kApart` from the last.
  template <int kDepth, int kApart>
  TILE_INLINE void TakeTurn(const u32* rows, u32 stage, Partial* sums) const {
    u32 columns[2 * kAcross];
    Read<Columns, kDepth>(stage, column_offset_, columns);
    TILE_UNROLL
    for (int i = 0; i < kDown * kAcross; ++i) {
      Mma<Plan>(sums + this->IndexOf(i / kAcross * 2, i % kAcross * 2),
                rows + (kApart * (i / kAcross)), columns + (2 * (i % kAcross)));
    }
  }

  // ldmatrix reads 16 of the width at a time, as four matrices of 8 by 16 bytes. mma wants the
  // rows' in order of depth, and the columns' in order of width. Each thread names one row of one
  // of them.
  template <typename Operand>
  TILE_INLINE static u32 OffsetOf(u32 plane) {
    using Layout = Stage<Plan, Operand>;
    const u32 row = threadIdx.x % 8;
    const u32 lower = threadIdx.x / (kSame<Operand, Rows> ? 8 : 16) % 2 * 8;
    const u32 deeper = Base::PlaneDepth() +
                       (threadIdx.x / (kSame<Operand, Rows> ? 16 : 8) % 2 * 128 / Layout::kBits);
    return Kept(Operand::kByDepth ? Layout::OffsetOf(plane + lower + row, deeper)
                                  : Layout::OffsetOf(plane + lower, deeper + row));
  }

  template <typename Operand, int kDepth, int kCount>
  TILE_INLINE static void Read(u32 stage, u32 mine, u32 (&words)[kCount]) {
    using Layout = Stage<Plan, Operand>;
    Unroll<kCount / 4>([&](auto i) TILE_LAMBDA {
      constexpr u32 kOffset = Layout::OffsetOf(16 * i, kDepth);
      const u32 address = Join(stage, mine, kOffset - PlainPart(kOffset));
      u32* to = words + (4 * i);
      if constexpr (Operand::kByDepth) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4 + %5];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(address), "n"(PlainPart(kOffset))
                     : "memory");
      } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4 + %5];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(address), "n"(PlainPart(kOffset))
                     : "memory");
      }
    });
  }

  u32 row_offset_ = OffsetOf<Rows>(Base::PlaneRow());
  u32 column_offset_ = OffsetOf<Columns>(Base::PlaneColumn());
  Partial group_[Plan::kGroup > 0 ? Base::kCount : 1];
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_MMA_H_
