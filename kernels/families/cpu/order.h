// The order family's main loop for top-k, and for sorting short rows.
//
// Its plan also has what shortlist.h lists, and:
//
//   kRows       the other result axes
//   kLineAxis   the reduced axis
//   Term        a line of keys and one of tags, and the lanes in which they are kept
//   Fetch       asks for what the large loads have some way past a point

#ifndef KERNELS_FAMILIES_CPU_ORDER_H_
#define KERNELS_FAMILIES_CPU_ORDER_H_

#include "kernels/tile/cpu/shortlist.h"
#include "kernels/tile/monoids.h"
#include "kernels/tile/siblings.h"

namespace tilepool::tile {

template <typename Plan>
TILE_INLINE void Order(Plan& plan, const Step& step) {
  const Box<Plan> box = BoxOf<Plan>(step.box);
  i64 number = 0;
  ForEachPoint<Plan::kRows>(box, Point<Plan>(), [&](auto row) TILE_LAMBDA {
    const Shortlist<Plan> list(step.accumulator, number++, step, box);
    if (step.merges) {
      for (i64 partial = 1; partial <= step.partials; ++partial)
        list.Merge(partial * step.partial_bytes);
    } else {
      if (step.first) {
        list.Clear();
        list.Estimate(box[Plan::kLineAxis].size(), [&](i64 terms, auto visit) TILE_LAMBDA {
          Box<Plan> start = box;
          start[Plan::kLineAxis].end = box[Plan::kLineAxis].begin + terms;
          ForEachLine<List{Plan::kLineAxis}, Plan::kPeels>(
              start, row, [&](auto at, auto lanes) TILE_LAMBDA {
                const auto [entries, kept] = plan.Term(at, lanes);
                visit(Select(
                    kept, entries[0],
                    Splat<typename Plan::Key>(OrderEntry<typename Plan::Key>::None().key())));
              });
        });
      }
      auto bound = list.bound();
      ForEachLine<List{Plan::kLineAxis}, Plan::kPeels>(
          box, row, [&](auto at, auto lanes) TILE_LAMBDA {
            plan.Fetch(at);
            const auto [entries, kept] = plan.Term(at, lanes);
            const Mask near = Both(kept, Holds(entries[0] <= bound));
            if (!Any(near)) [[likely]]
              return;
            list.Offer(entries[0], entries[1], near);
            bound = list.bound();
          });
    }
    if (!step.last) return;
    list.Drain(box, row, [&](auto at, auto lanes, auto words) TILE_LAMBDA {
      plan.Write(at, lanes, step.streams, words);
    });
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_ORDER_H_
