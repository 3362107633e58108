// The order family's main loops for the digits of a radix sort. A step has whole chunks.
//
// Its plan also has:
//
//   kRows                 the result axes, but for the bins'
//   kLineAxis, kBinAxis   of a chunk's terms, and of the values of a digit
//   Count                 the type of a count or a place
//   Term                  a line of digits, and the lanes in which they are kept
//   Fetch                 prefetches for a later line of terms
//   Start                 for Place: a line of the places at which bins start

#ifndef KERNELS_FAMILIES_CPU_TALLY_H_
#define KERNELS_FAMILIES_CPU_TALLY_H_

#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/entries.h"
#include "kernels/tile/monoids.h"

namespace tilepool::tile {

// Writes how many of each chunk's terms have each digit.
template <typename Plan>
TILE_INLINE void Tally(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  ForEachPoint<Plan::kRows>(box, Point<Plan>(), [&](auto row) TILE_LAMBDA {
    typename Plan::Count counts[kDigitBins] = {};
    ForEachLine<List{Plan::kLineAxis}, true>(box, row, [&](auto at, auto lanes) TILE_LAMBDA {
      plan.Fetch(at);
      const auto [line, kept] = plan.Term(at, lanes);
      const auto digits = Indexable(line);
      ForMostLanes(kept, [&](int lane) TILE_LAMBDA { ++counts[digits[lane]]; });
    });
    ForEachLine<List{Plan::kBinAxis}, false>(box, row, [&](auto at, auto lanes) TILE_LAMBDA {
      plan.Write(at, lanes, false, ReadLine(counts + at[Plan::kBinAxis], lanes));
    });
  });
}

// Scatters words to their places. Too many bins fill at once for the processor to see that each
// goes on in order, so it is told.
template <typename Format>
TILE_INLINE void Deal(Tensor<Format> words, auto positions, auto values, auto lanes) {
  const auto line = Encode<Format>(values);
  ForMostLanes(lanes, [&](int lane) TILE_LAMBDA {
    auto* place = reinterpret_cast<Format::Raw*>(words.AddressOf(positions[lane]));
    *place = line[lane];
    Prefetch(reinterpret_cast<u64>(place) + kCacheLine);
  });
}

// Writes each term, given the next place in its bin.
template <typename Plan>
TILE_INLINE void Place(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  ForEachPoint<Plan::kRows>(box, Point<Plan>(), [&](auto row) TILE_LAMBDA {
    typename Plan::Count next[kDigitBins];
    for (row[Plan::kBinAxis] = 0; row[Plan::kBinAxis] < kDigitBins; row[Plan::kBinAxis] += kLanes)
      WriteLine(next + row[Plan::kBinAxis], plan.Start(row, AllLanes()));
    ForEachLine<List{Plan::kLineAxis}, true>(box, row, [&](auto at, auto lanes) TILE_LAMBDA {
      plan.Fetch(at);
      const auto digits = plan.Term(at, lanes);
      Line<typename Plan::Count> places = {};
      ForMostLanes(digits.kept,
                   [&](int lane) TILE_LAMBDA { places[lane] = next[digits.values[lane]]++; });
      plan.Write(at, lanes, false, places);
    });
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_TALLY_H_
