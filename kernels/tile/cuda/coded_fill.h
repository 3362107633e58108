// Fills a stage with 4-bit codes, which are fetched as they are, and decoded when they are put.

#ifndef KERNELS_TILE_CUDA_CODED_FILL_H_
#define KERNELS_TILE_CUDA_CODED_FILL_H_

#include "kernels/tile/cuda/codes.h"
#include "kernels/tile/cuda/fill.h"

namespace tilepool::tile {

template <typename Plan, IsCoded Operand, int kThreads>
class Fill<Plan, Operand, kThreads> {
 public:
  static constexpr bool kIsLight = true;

  struct Seat {
    TILE_INLINE Seat(Plan& plan, u32 thread) : decoder(plan), thread(thread) {}

    Decoder<Plan, Operand> decoder;
    u32 thread;
  };

  TILE_INLINE Fill(u32 stage, const Seat& seat) : stage_(stage), seat_(&seat) {}

  TILE_INLINE void Fetch(Plan& plan, const Point<Plan>& corner, const Point<Plan>& end) {
    constexpr List kAxes = Operand::kAxes.Then(Operand::kDepthAxes);
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const Point<Plan> at = Moved<kAxes, Plan::kBlock>(corner, NumberOf(i) * kPieceCodes);
      pieces_[i].Fetch(plan, Clamped<Plan, kAxes>(at, corner, end),
                       IsInside<Plan, Operand::kDepthAxes>(at, end));
    }
  }

  TILE_INLINE void Put() const {
    if (kPieces < kThreads && seat_->thread >= kPieces) return;
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const u32 first = Layout::OffsetOf(NumberOf(i) / kInRow, NumberOf(i) % kInRow * kPieceCodes);
      TILE_UNROLL
      for (int word = 0; word < 4; ++word) {
        WriteShared(stage_ + (first ^ (16 * word)),
                    seat_->decoder.template Decode<true>(pieces_[i], word));
      }
    }
  }

 private:
  using Layout = Stage<Plan, Operand>;

  static constexpr int kInRow = Layout::kDepth / kPieceCodes;
  static constexpr int kPieces = Layout::kRows * kInRow;
  static constexpr int kCount = Pieces(kPieces, kThreads);

  [[nodiscard]] TILE_INLINE u32 NumberOf(int i) const {
    return (seat_->thread % kPieces) + (i * kThreads);
  }

  u32 stage_;
  const Seat* seat_;
  Piece<Plan, Operand> pieces_[kCount];
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_CODED_FILL_H_
