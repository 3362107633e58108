// The scan family: a running total along one axis, then an epilogue at each point. Carries wait in
// the accumulator between steps. Under a split, the first pass only finds each share's total, and
// the second starts each share from those before it.
//
// Its plan also has:
//
//   Monoid       from monoids.h or scans.h
//   kScanAxis
//   kLineAxis    that, or the last of the results
//   kLines       in the second case, how many lines go side by side
//   Term         a line of terms, and the lanes in which they are kept
//   Fetch        asks for what the large loads have some way past a point

#ifndef KERNELS_FAMILIES_CPU_SCAN_H_
#define KERNELS_FAMILIES_CPU_SCAN_H_

#include "kernels/tile/cpu/entry.h"
#include "kernels/tile/scans.h"

namespace tilepool::tile {

// A step's carries, in the order in which it comes to them.
template <typename Monoid>
class Carries {
 public:
  TILE_INLINE explicit Carries(const Step& step) : step_(step) {}

  [[nodiscard]] TILE_INLINE Carry<Monoid> Take(i64 number) const {
    if (!step_.first) return static_cast<const Carry<Monoid>*>(step_.accumulator)[number];
    Carry<Monoid> carry;
    for (i64 share = 0; step_.earlier != nullptr && share < step_.partials; ++share) {
      const void* earlier = static_cast<const u8*>(step_.earlier) + (share * step_.partial_bytes);
      carry.Add(static_cast<const Carry<Monoid>*>(earlier)[number].Whole());
      carry.Bank();
    }
    return carry;
  }

  TILE_INLINE void Put(i64 number, Carry<Monoid> carry) const {
    if (step_.last) return;
    carry.Bank();
    static_cast<Carry<Monoid>*>(step_.accumulator)[number] = carry;
  }

 private:
  Step step_;
};

template <typename Plan>
TILE_INLINE void ScanAlongLines(Plan& plan, const Step step, const Box<Plan>& box) {
  using Monoid = Plan::Monoid;
  const Carries<Monoid> carries(step);
  i64 number = 0;
  ForEachPoint<Plan::kResults>(box, Point<Plan>(), [&](auto row) TILE_LAMBDA {
    Carry<Monoid> carry = carries.Take(number);
    u32 adds = 0;
    ForEachLine<List{Plan::kScanAxis}, Plan::kPeels>(
        box, row, [&](auto at, auto lanes) TILE_LAMBDA {
          plan.Fetch(at);
          const auto totals = ScanLanes<Monoid>(TotalsOf<Monoid>(plan.Term(at, lanes)));
          if (step.finishes)
            plan.Write(at, lanes, step.streams, Monoid::Result(carry.With(totals)));
          carry.Add(LastLaneOf(totals));
          if (++adds % carry.kRun == 0) carry.Bank();
        });
    carries.Put(number++, carry);
  });
}

template <typename Plan>
TILE_INLINE void ScanAcrossLines(Plan& plan, const Step step, const Box<Plan>& box) {
  using Monoid = Plan::Monoid;
  const Carries<Monoid> carries(step);
  i64 number = 0;
  const auto scan = [&](auto corner, auto lanes, auto lines) TILE_LAMBDA {
    Carry<Monoid> carry[lines.kValue];
    TILE_UNROLL
    for (int line = 0; line < lines; ++line) carry[line] = carries.Take(number + line);
    u32 adds = 0;
    ForEachPoint<List{Plan::kScanAxis}>(box, corner, [&](auto at) TILE_LAMBDA {
      const bool banks = ++adds % Carry<Monoid>::kRun == 0;
      TILE_UNROLL
      for (int line = 0; line < lines; ++line, at[Plan::kLineAxis] += kLanes) {
        plan.Fetch(at);
        carry[line].Add(TotalsOf<Monoid>(plan.Term(at, lanes)));
        if (step.finishes) plan.Write(at, lanes, step.streams, Monoid::Result(carry[line].Whole()));
        if (banks) carry[line].Bank();
      }
    });
    TILE_UNROLL
    for (int line = 0; line < lines; ++line) carries.Put(number++, carry[line]);
  };
  ForEachPoint<Plan::kResults.Outer()>(box, Point<Plan>(), [&](auto row) TILE_LAMBDA {
    ForEachRun<Plan::kLineAxis, Plan::kPeels ? Plan::kLines : 0>(box, row, scan);
  });
}

template <typename Plan>
TILE_INLINE void Scan(Plan& plan, const Step& step) {
  if constexpr (Plan::kLineAxis == Plan::kScanAxis) {
    ScanAlongLines(plan, step, BoxOf<Plan>(step.box));
  } else {
    ScanAcrossLines(plan, step, BoxOf<Plan>(step.box));
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CPU_SCAN_H_
