// The mma leaf: mma.sync, fed by ldmatrix. A plane is one warp.

#ifndef KERNELS_TILE_CUDA_MMA_H_
#define KERNELS_TILE_CUDA_MMA_H_

#include "kernels/tile/cuda/operand_types.h"
#include "kernels/tile/cuda/sums.h"

namespace tilepool::tile {

template <typename Plan>
class MmaLeaf : public Fragments<Plan, 1> {
 public:
  using Base = Sums<Plan, 1>;
  using Number = Base::Number;

  TILE_INLINE void Multiply(Stages<Plan> stages) {
    if constexpr (kPromotes<Plan>) {
      Number fresh[Base::kCount] = {};
      Multiply(stages, fresh);
      TILE_UNROLL
      for (int i = 0; i < Base::kCount; ++i) this->sums[i] += fresh[i];
    } else {
      Multiply(stages, this->sums);
    }
  }

 private:
  using Rows = Plan::Rows;
  using Columns = Plan::Columns;

  static constexpr int kTall = Base::kRows / 16;
  static constexpr int kWide = Base::kColumns / 8;

  TILE_INLINE void Multiply(Stages<Plan> stages, Number* sums) const {
    Unroll<Stages<Plan>::Rows::kDepth / kLeafDepth<Plan>>([&](auto turn) TILE_LAMBDA {
      constexpr int kDepth = turn * kLeafDepth<Plan>;
      u32 rows[4 * kTall];
      u32 columns[2 * kWide];
      Read<Rows, kDepth>(stages.rows, row_offset_, rows);
      Read<Columns, kDepth>(stages.columns, column_offset_, columns);
      TILE_UNROLL
      for (int i = 0; i < kTall * kWide; ++i)
        Mma(sums + (4 * i), rows + (4 * (i / kWide)), columns + (2 * (i % kWide)));
    });
  }

  // ldmatrix reads 16 of the width at a time, as four matrices of 8 by 16 bytes. mma wants the
  // rows' in order of depth, and the columns' in order of width. Each thread names one row of one
  // of them.
  template <typename Operand>
  TILE_INLINE static u32 OffsetOf(u32 plane) {
    using Layout = Stage<Plan, Operand>;
    const u32 row = threadIdx.x % 8;
    const u32 lower = threadIdx.x / (kSame<Operand, Rows> ? 8 : 16) % 2 * 8;
    const u32 deeper = threadIdx.x / (kSame<Operand, Rows> ? 16 : 8) % 2 * kLanes;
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

  // NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it.
  TILE_INLINE static void Mma(Number* sums, const u32* a, const u32* b) {
#define TILE_MMA(kind, Total)                                                                    \
  asm volatile(                                                                                  \
      "mma.sync.aligned.m16n8k%10.row.col.%11.%12.%13.%11 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "  \
      "{%8, %9}, {%0, %1, %2, %3};"                                                              \
      : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])                               \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "n"(kLeafDepth<Plan>), \
        TILE_TYPE(Total), TILE_TYPE(typename Rows::Format), TILE_TYPE(typename Columns::Format))
    if constexpr (kIsFloat<Number>) {
      TILE_MMA("+f", F32);
    } else {
      TILE_MMA("+r", I32);
    }
#undef TILE_MMA
  }

  u32 row_offset_ = OffsetOf<Rows>(Base::PlaneRow());
  u32 column_offset_ = OffsetOf<Columns>(Base::PlaneColumn());
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_MMA_H_
