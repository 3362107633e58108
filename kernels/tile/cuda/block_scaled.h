// The mma leaf for 4-bit floats with block scales on both sides, MXFP4 or NVFP4, which the tensor
// cores of sm_120 take as they are. A stage has an operand's codes, and then its scales: for each
// instruction's depth, those of each point of the width. Such an operand has:
//
//   kScaleGroup   32 if its scales are f8e8m0, and 16 if they are f8e4m3
//   kAlignment    in bytes, of a piece
//
// and the plan has Locate and ScaleBits for it.

#ifndef KERNELS_TILE_CUDA_BLOCK_SCALED_H_
#define KERNELS_TILE_CUDA_BLOCK_SCALED_H_

#include "kernels/tile/cuda/fill.h"
#include "kernels/tile/cuda/mma.h"

namespace tilepool::tile {

// Where the scale of a point's group is.
template <typename Plan, typename Operand>
TILE_INLINE void* ScaleAt(u32 stage, u32 width, u32 depth) {
  using Layout = Stage<Plan, Operand>;
  constexpr u32 kDepth = kLeafDepth<Plan>;
  const u32 place = (((depth / kDepth * Layout::kWidth) + width) * kDepth) + (depth % kDepth);
  return static_cast<u8*>(SharedPointer()) + (stage - SharedMemory()) + Layout::kBytes +
         (place / Operand::kScaleGroup);
}

template <typename Plan, typename Operand, int kThreads>
  requires requires { Operand::kScaleGroup; }
class Fill<Plan, Operand, kThreads> {
 public:
  static constexpr bool kIsLight = true;

  struct Seat {
    TILE_INLINE Seat(Plan& /*plan*/, u32 thread) : thread(thread) {}

    u32 thread;
  };

  TILE_INLINE Fill(u32 stage, const Seat& seat) : stage_(stage), thread_(seat.thread) {}

  TILE_INLINE void Fetch(Plan& plan, const Point<Plan>& corner, const Point<Plan>& end) {
    constexpr List kAxes = Operand::kAxes.Then(Operand::kDepthAxes);
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      Point<Plan> at = Moved<kAxes, Plan::kBlock>(corner, NumberOf(i) * kPieceCodes);
      const bool wanted = IsInside<Plan, Operand::kDepthAxes>(at, end);
      at = Clamped<Plan, kAxes>(at, corner, end);
      const Source source = plan.Locate(Operand(), at, wanted);
      codes_[i] = wanted && source.inside
                      ? ReadBits<16, Operand::kAlignment>(PointerTo(source.address))
                      : Bits<16>();
      TILE_UNROLL
      for (int group = 0; group < kGroups; ++group) {
        scales_[i][group] = wanted ? plan.ScaleBits(Operand(), at) : 0;
        at[Fixed<kAxes.Last()>()] += Operand::kScaleGroup;
      }
    }
  }

  TILE_INLINE void Put() const {
    if (kPieces < kThreads && thread_ >= kPieces) return;
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const u32 width = NumberOf(i) / kInRow;
      const u32 depth = NumberOf(i) % kInRow * kPieceCodes;
      void* scales = ScaleAt<Plan, Operand>(stage_, width, depth);
      Bits<16> codes = codes_[i];
      if constexpr (kGroups == 1) {
        *static_cast<u8*>(scales) = scales_[i][0];
      } else {
        // The instruction's scales have no sign, so the codes take it.
        TILE_UNROLL
        for (int word = 0; word < 4; ++word)
          codes.words[word] ^= (scales_[i][word / 2] >> 7) * 0x88888888;
        *static_cast<u16*>(scales) = (scales_[i][0] | (scales_[i][1] << 8)) & 0x7F7F;
      }
      WriteShared(stage_ + Layout::OffsetOf(width, depth), codes);
    }
  }

 private:
  using Layout = Stage<Plan, Operand>;

  static constexpr int kGroups = kPieceCodes / Operand::kScaleGroup;
  static constexpr int kInRow = Layout::kDepth / kPieceCodes;
  static constexpr int kPieces = Layout::kRows * kInRow;
  static constexpr int kCount = Pieces(kPieces, kThreads);

  [[nodiscard]] TILE_INLINE u32 NumberOf(int i) const {
    return (thread_ % kPieces) + (i * kThreads);
  }

  u32 stage_;
  u32 thread_;
  Bits<16> codes_[kCount];
  u32 scales_[kCount][kGroups];
};

template <typename Plan>
class BlockScaledLeaf : public MmaLeaf<Plan> {
 public:
  TILE_INLINE void Multiply(Stages<Plan> stages) {
    Unroll<Base::TurnsIn(0, Plan::kPlaneDepth)>([&](auto turn) TILE_LAMBDA {
      constexpr int kAt = turn * kLeafDepth<Plan>;
      u32 rows[4 * Base::kDown];
      u32 columns[2 * Base::kAcross];
      Base::template Read<Rows, kAt>(stages.rows, this->row_offset_, rows);
      Base::template Read<Columns, kAt>(stages.columns, this->column_offset_, columns);
      // Of a row's four threads, the first gives the scales of the upper row or of the column, and
      // the second those of the lower row.
      u32 row_scales[Base::kDown];
      TILE_UNROLL
      for (int i = 0; i < Base::kDown; ++i)
        row_scales[i] =
            ScalesOf<Rows>(stages.rows, this->RowOf(2 * i) + (threadIdx.x % 2 * 8), kAt);
      TILE_UNROLL
      for (int j = 0; j < Base::kAcross; ++j) {
        const u32 column_scales =
            ScalesOf<Columns>(stages.columns, this->PlaneColumn() + (8 * j) + this->Row(), kAt);
        TILE_UNROLL
        for (int i = 0; i < Base::kDown; ++i) {
          Mma(this->sums + this->IndexOf(2 * i, 2 * j), rows + (4 * i), columns + (2 * j),
              row_scales[i], column_scales);
        }
      }
    });
  }

 private:
  using Base = MmaLeaf<Plan>;
  using Rows = Plan::Rows;
  using Columns = Plan::Columns;

  template <typename Operand>
  TILE_INLINE static u32 ScalesOf(u32 stage, u32 width, u32 depth) {
    const void* scales = ScaleAt<Plan, Operand>(stage, width, Base::PlaneDepth() + depth);
    return Rows::kScaleGroup == 32 ? *static_cast<const u16*>(scales)
                                   : *static_cast<const u32*>(scales);
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it.
  TILE_INLINE static void Mma(f32* sums, const u32* a, const u32* b, u32 a_scales, u32 b_scales) {
#define TILE_MMA(count, type)                                                                     \
  asm volatile("mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::" count   \
               ".f32.e2m1.e2m1.f32." type                                                         \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "                                  \
               "{%0, %1, %2, %3}, %10, {0, 0}, %11, {0, 0};"                                      \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(a_scales), \
                 "r"(b_scales))
    if constexpr (Rows::kScaleGroup == 32) {
      TILE_MMA("2X", "ue8m0");
    } else {
      TILE_MMA("4X", "ue4m3");
    }
#undef TILE_MMA
  }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_BLOCK_SCALED_H_
