// The map family's main loop where one load lies across the result's lines, as in a transpose. A
// step stages that load in the order of the result, so that both tensors go by in long runs.
//
// Its plan also has:
//
//   kWidth, kDepth  the axes along which the result, and the load, lie in runs
//   kOthers         the rest
//   kWriteRun       the axes that the lines of Write run through
//   kPitch          in words, of a staged run of either kind
//   Word, Across    a line of the load's bits, along the depth
//
// Its Write also takes a line of those bits.

#ifndef KERNELS_FAMILIES_CPU_TRANSPOSE_H_
#define KERNELS_FAMILIES_CPU_TRANSPOSE_H_

#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/cpu/stage.h"

namespace tilepool::tile {

template <typename Plan>
TILE_INLINE void Transpose(Plan& plan, const Step& step) {
  using Word = Plan::Word;
  const Box<Plan> box = BoxOf<Plan>(step.box);
  const bool streams = step.streams;
  Word* strip = static_cast<Word*>(step.scratch);
  Word* stage = strip + (kLanes * Plan::kPitch);
  const i64 width = VolumeOf<Plan::kWidth>(box);
  const auto across = [&](auto at, auto lanes) TILE_LAMBDA { return plan.Across(at, lanes); };

  ForEachPoint<Plan::kOthers>(box, Point<Plan>(), [&](auto corner) TILE_LAMBDA {
    i64 count = 0;
    ForEachPoint<Plan::kWidth>(box, corner, [&](auto at) TILE_LAMBDA {
      Evaluate<Plan::kDepth, true>(across, box, at, strip + (count % kLanes * Plan::kPitch));
      ++count;
      if (count % kLanes != 0 && count != width) return;
      TransposeStrip(strip, Fixed<Plan::kPitch>(), VolumeOf<Plan::kDepth>(box),
                     stage + ((count - 1) / kLanes * kLanes), Fixed<Plan::kPitch>());
    });

    constexpr int kAxis = Plan::kWidth.Last();
    const Box<Plan> runs = RunTogether<Plan::kWriteRun>(box);
    const Word* row = stage;
    ForEachPoint<Plan::kDepth>(box, corner, [&](auto start) TILE_LAMBDA {
      const Word* words = row;
      ForEachPoint<Plan::kWidth.Outer()>(runs, start, [&](auto first) TILE_LAMBDA {
        ForEachLine<List{kAxis}, Plan::kPeels>(runs, first, [&](auto at, auto lanes) TILE_LAMBDA {
          plan.Write(at, lanes, streams, ReadLine(words + (at[kAxis] - runs[kAxis].begin)));
        });
        words += runs[kAxis].size();
      });
      row += Plan::kPitch;
    });
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_TRANSPOSE_H_
