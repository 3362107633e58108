// Fills a stage with a plain operand of 8 or 32 bits that lies along its width, which tensor cores
// cannot take. A thread loads a run of the width at each point of a line's depth, and transposes
// those in its registers. The operand has kTransposedWidth, the points in a run, which is aligned
// and never overhangs; and the plan has Locate for it.

#ifndef KERNELS_TILE_CUDA_TRANSPOSING_FILL_H_
#define KERNELS_TILE_CUDA_TRANSPOSING_FILL_H_

#include "kernels/tile/cuda/fill.h"

namespace tilepool::tile {

template <typename Plan, typename Operand, int kThreads>
  requires requires { Operand::kTransposedWidth; }
class Fill<Plan, Operand, kThreads> {
  using Layout = Stage<Plan, Operand>;

  static constexpr int kRun = Operand::kTransposedWidth;
  static constexpr int kRunBytes = kRun * sizeof(typename Layout::Raw);
  static constexpr int kInRow = Layout::kDepth / kLanes;
  static constexpr int kTiles = Layout::kWidth / kRun * kInRow;
  static constexpr int kCount = Pieces(kTiles, kThreads);

 public:
  static constexpr bool kIsLight = kCount * kLanes * kRunBytes <= 128;

  struct Seat {
    TILE_INLINE Seat(Plan& /*plan*/, u32 thread) : thread(thread) {}

    u32 thread;
  };

  TILE_INLINE Fill(u32 stage, const Seat& seat) : stage_(stage), thread_(seat.thread) {}

  TILE_INLINE void Fetch(Plan& plan, const Point<Plan>& corner, const Point<Plan>& end) {
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      Point<Plan> at = Clamped<Plan, Operand::kAxes>(
          Moved<Operand::kAxes, Plan::kBlock>(
              Moved<Operand::kDepthAxes, Plan::kBlock>(corner, DepthOf(i)), WidthOf(i)),
          corner, end);
      TILE_UNROLL
      for (int lane = 0; lane < kLanes; ++lane, ++at[Fixed<Operand::kDepthAxes.Last()>()]) {
        const bool wanted = IsInside<Plan, Operand::kDepthAxes>(at, end);
        const Source source =
            plan.Locate(Operand(), Clamped<Plan, Operand::kDepthAxes>(at, corner, end), wanted);
        runs_[i][lane] =
            wanted && source.inside ? ReadOnce<kRunBytes>(source.address) : Bits<kRunBytes>();
      }
    }
  }

  TILE_INLINE void Put() const {
    if (kTiles < kThreads && thread_ >= kTiles) return;
    TILE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      TILE_UNROLL
      for (int row = 0; row < kRun; ++row)
        WriteShared(stage_ + Layout::OffsetOf(WidthOf(i) + row, DepthOf(i)), LineAt(runs_[i], row));
    }
  }

 private:
  // Neighbouring threads have the lines of one row, which lie in different banks.
  [[nodiscard]] TILE_INLINE u32 NumberOf(int i) const {
    return (thread_ % kTiles) + (i * kThreads);
  }
  [[nodiscard]] TILE_INLINE u32 DepthOf(int i) const { return NumberOf(i) % kInRow * kLanes; }
  [[nodiscard]] TILE_INLINE u32 WidthOf(int i) const { return NumberOf(i) / kInRow * kRun; }

  // Two rows have their first choices of bytes in common, which the compiler makes once.
  TILE_INLINE static Bits<16> LineAt(const Bits<kRunBytes>* runs, int row) {
    Bits<16> line;
    TILE_UNROLL
    for (int word = 0; word < 4; ++word) {
      if constexpr (kLanes == 4) {
        line.words[word] = runs[word].words[row];
      } else {
        const auto zip = [&](int first) TILE_LAMBDA {
          return ChooseBytes(runs[first].words[row / 4], runs[first + 1].words[row / 4],
                             row % 4 < 2 ? 0x5140 : 0x7362);
        };
        line.words[word] =
            ChooseBytes(zip(4 * word), zip((4 * word) + 2), row % 2 == 0 ? 0x5410 : 0x7632);
      }
    }
    return line;
  }

  u32 stage_;
  u32 thread_;
  Bits<kRunBytes> runs_[kCount][kLanes];
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_TRANSPOSING_FILL_H_
