// The main loop for 4-bit weights times a few rows of activations, whose time is that of reading
// the weights. Nothing is staged. Each thread loads pieces of codes, and decodes them into the
// registers that mma.sync takes. A sum may have its terms in any order, so the activations follow
// the codes'.
//
// Its plan has what walk.h and sums.h list, and:
//
//   Rows      the weights, as codes.h describes them
//   Columns   the activations, for which it has Evaluate. A plane has 8 or 16 of them

#ifndef KERNELS_FAMILIES_CUDA_CONTRACT_CODED_H_
#define KERNELS_FAMILIES_CUDA_CONTRACT_CODED_H_

#include "kernels/tile/cuda/codes.h"
#include "kernels/tile/cuda/drain.h"
#include "kernels/tile/cuda/mma.h"
#include "kernels/tile/cuda/walk.h"

namespace tilepool::tile {

template <typename Plan>
class CodedLeaf : public Fragments<Plan, 1> {
 public:
  using Base = Fragments<Plan, 1>;
  using Rows = Plan::Rows;
  using Columns = Plan::Columns;

  // Adds the steps of a walk, which must have some. A step's loads are made in the turn of the loop
  // before its products, or else the assembler would put some off to save registers.
  TILE_INLINE void Multiply(Plan& plan, const Decoder<Plan, Rows>& decoder,
                            const Walk<Plan>& walk) {
    Turn turns[kTurns];
    auto step = walk.steps();
    const auto fetch = [&](Index left) TILE_LAMBDA {
      TILE_UNROLL
      for (int i = 0; i < kTurns; ++i) {
        const u32 depth = Base::PlaneDepth() + (i * kTurnDepth) + (threadIdx.x % 4 * kPieceCodes);
        Fetch(plan, Moved<Plan::kReduced, Plan::kBlock>(step.at(), depth), step.at(), walk.end(),
              left > 0, turns[i]);
      }
      if (left <= 1) return;
      step.Next();
      Prefetch(plan, step.at(), walk.end());
    };
    fetch(walk.count());
#pragma unroll 1
    for (Index left = walk.count(); left > 0; --left) {
      TILE_UNROLL
      for (int word = 0; word < 4 * kTurns; ++word) Multiply(decoder, turns[word / 4], word % 4);
      fetch(left - 1);
    }
  }

  // The results are so few that each leaves by itself.
  TILE_INLINE void Drain(Plan& plan, const Block<Plan>& block) const {
#pragma unroll 1
    for (int number = 0; number < Base::kCount; ++number) {
      f32 sum = 0;
      TILE_UNROLL
      for (int i = 0; i < Base::kCount; ++i) {
        if (i == number) sum = this->sums[Base::IndexOf(i % Base::kTall, i / Base::kTall)];
      }
      const u32 column = Base::ColumnOf(number / Base::kTall);
      const Point<Plan> at = ResultAt(block, Base::RowOf(number % Base::kTall), column);
      if ((Columns::kAxes.size > 0 || column == 0) &&
          IsInside<Plan, Plan::kResults>(at, block.box.end))
        plan.Write(at, FirstLanes(1), Line<f32>(sum))();
    }
  }

 private:
  static constexpr int kTurnDepth = 4 * kPieceCodes;  // A row has four threads.
  static constexpr int kTurns = Plan::kPlaneDepth / kTurnDepth;
  static constexpr int kEighths = Base::kColumns / 8;

  // A thread's piece of each of its rows, and the activations that those meet.
  struct Turn {
    Piece<Plan, Rows> pieces[Base::kTall];
    Bits<16> lines[kEighths][4];
  };

  TILE_INLINE static void Fetch(Plan& plan, const Point<Plan>& first, const Point<Plan>& corner,
                                const Point<Plan>& end, bool is_used, Turn& turn) {
    const bool wanted = IsInside<Plan, Plan::kReduced>(first, end);
    const Point<Plan> start = Clamped<Plan, Plan::kReduced>(first, corner, end);
    TILE_UNROLL
    for (int i = 0; i < Base::kTall; ++i) {
      const Point<Plan> at = Moved<Rows::kAxes, Plan::kBlock>(start, Base::RowOf(i));
      turn.pieces[i].Fetch(plan, Clamped<Plan, Rows::kAxes>(at, corner, end), wanted, is_used);
    }
    TILE_UNROLL
    for (int eighth = 0; eighth < kEighths; ++eighth) {
      Point<Plan> at = Clamped<Plan, Columns::kAxes>(
          Moved<Columns::kAxes, Plan::kBlock>(start, (8 * eighth) + Base::Row()), corner, end);
      TILE_UNROLL
      for (int word = 0; word < 4; ++word, at[Fixed<Plan::kReduced.Last()>()] += kLanes) {
        const Bits<16> line = Pack(plan.Evaluate(Columns(), at, AllLanes()));
        turn.lines[eighth][word] = wanted ? line : Bits<16>();
      }
    }
  }

  // Each lane asks the L2 cache for the codes of some rows.
  TILE_INLINE static void Prefetch(Plan& plan, const Point<Plan>& step, const Point<Plan>& end) {
    const Point<Plan> first = Moved<Plan::kReduced, Plan::kBlock>(step, Base::PlaneDepth());
    TILE_UNROLL
    for (int row = 0; row < Base::kRows; row += kPlaneThreads) {
      const Point<Plan> at = Moved<Rows::kAxes, Plan::kBlock>(
          first, Base::PlaneRow() + row + (threadIdx.x % Least(Base::kRows, kPlaneThreads)));
      if (IsInside<Plan, Rows::kAxes.Then(Plan::kReduced)>(at, end))
        PrefetchToL2(plan.Locate(Rows(), at, false).address);
    }
  }

  // A word of codes has a thread's part of the depth of two instructions.
  TILE_INLINE void Multiply(const Decoder<Plan, Rows>& decoder, const Turn& turn, int word) {
    TILE_UNROLL
    for (int row = 0; row < Base::kTall; row += 2) {
      const Bits<16> upper = decoder.Decode(turn.pieces[row], word);
      const Bits<16> lower = decoder.Decode(turn.pieces[row + 1], word);
      TILE_UNROLL
      for (int i = 0; i < 4; i += 2) {
        const u32 weights[] = {upper.words[i], lower.words[i], upper.words[i + 1],
                               lower.words[i + 1]};
        TILE_UNROLL
        for (int eighth = 0; eighth < kEighths; ++eighth) {
          Mma<Plan>(this->sums + Base::IndexOf(row, 2 * eighth), weights,
                    decoder.Arranged(turn.lines[eighth][word]).words + i);
        }
      }
    }
  }
};

template <typename Plan>
TILE_INLINE void ContractCoded(Plan& plan, const Launch<Plan, false>& launch) {
  const Decoder<Plan, typename Plan::Rows> decoder(plan);
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    CodedLeaf<Plan> leaf;
    Resume(block, launch.slice, leaf);
    const Walk<Plan> walk(plan, launch.cube, block);
    if (walk.count() > 0) leaf.Multiply(plan, decoder, walk);
    Settle(block, launch.slice, leaf, 0, [&]() TILE_LAMBDA { leaf.Drain(plan, block); });
  });
}

template <typename Plan>
TILE_INLINE void ContractCoded(Plan& plan, const Launch<Plan, true>& merge) {
  Merge<CodedLeaf<Plan>>(merge, [&](const Block<Plan>& block, const auto& leaf)
                                    TILE_LAMBDA { leaf.Drain(plan, block); });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_CONTRACT_CODED_H_
