// The scan family on a GPU: a running total along one axis, then an epilogue at each point. In each
// step a thread scans its lines, the threads of a row exchange their totals, and all of them add
// the step's to their copy of the carry. Under a split, the first pass only finds each share's
// total, and the second starts each share from those before it.
//
// Its plan has what units.h lists, and:
//
//   Monoid      from monoids.h or scans.h
//   Term        a line of terms, and the lanes in which they are kept
//   kRevisits   which tells a cube of that second pass

#ifndef KERNELS_FAMILIES_CUDA_SCAN_H_
#define KERNELS_FAMILIES_CUDA_SCAN_H_

#include "kernels/tile/cuda/entry.h"
#include "kernels/tile/cuda/fold.h"
#include "kernels/tile/cuda/units.h"
#include "kernels/tile/scans.h"

namespace tilepool::tile {

// One thread's part of one row, or of a line of rows.
template <typename Plan>
class Scanner {
 public:
  TILE_INLINE Scanner(Plan& plan, const Box<Plan>& box)
      : plan_(plan),
        box_(box),
        exists_(IsInside<Plan, Plan::kResults>(Units::template First<Plan::kResults>(box.begin),
                                               box.end)) {
    // A thread that has no row repeats the first, so that it can take part in all that others do.
    if (exists_) box_.begin = Units::template First<Plan::kResults>(box.begin);
  }

  TILE_INLINE void Resume(u64 records, i64 number) { carry_ = Read(records, number); }

  TILE_INLINE void StartAfter(u64 records, i64 number) {
    carry_.Add(Read(records, number).Whole());
    carry_.Bank();
  }

  TILE_INLINE void Save(u64 records, i64 number) {
    if ((threadIdx.x & kRowBits) != 0) return;
    auto record = RecordAt(records, number);
    Put(record, carry_.banked);
    Put(record, carry_.recent);
  }

  template <bool kWrites>
  TILE_INLINE void TakeStep(i64 step) {
    Point<Plan> first = box_.begin;
    first[kAxis] += static_cast<Index>(step) * Fixed<Plan::kBlock[kAxis]>();
    first = Units::template First<Plan::kReduced>(first);
    Total own[kRepeats];
    Part parts[kRepeats];
    TILE_UNROLL
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      // A line beyond the share repeats its first. With no branch, all the loads go out together.
      Point<Plan> at = Units::template Repeat<Plan::kReduced>(first, repeat);
      const bool inside = IsInside<Plan, Plan::kReduced>(at, box_.end);
      at[kAxis] = inside ? at[kAxis] : box_.begin[kAxis];
      const auto [values, kept] = plan_.Term(at, Units::LanesAt(at, box_.end));
      own[repeat] = TotalsOf<Monoid>(Keep(values, Both(kept, inside)));
    }
    TILE_UNROLL
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      if constexpr (kAlong) own[repeat] = ScanLanes<Monoid>(own[repeat]);
      parts[repeat] = AcrossWarp(kAlong ? LastLaneOf(own[repeat]) : own[repeat]);
    }
    if constexpr (kWarpBits != 0) AcrossWarps(parts);
    TILE_UNROLL
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      const Point<Plan> at = Units::template Repeat<Plan::kReduced>(first, repeat);
      if (kWrites && exists_ && IsInside<Plan, Plan::kReduced>(at, box_.end)) {
        const Total total =
            kRowBits == 0 ? own[repeat] : Monoid::Combine(parts[repeat].before, own[repeat]);
        plan_.Write(at, Units::LanesAt(at, box_.end), Monoid::Result(carry_.With(total)))();
      }
      carry_.Add(parts[repeat].all);
    }
    if ((step + 1) % Greatest(Carry<Monoid>::kRun / kRepeats, 1) == 0) carry_.Bank();
  }

 private:
  using Units = tile::Units<Plan>;
  using Monoid = Plan::Monoid;
  using Total = Monoid::Total;

  // Of some threads of a row: the total of those before this one, and of all.
  struct Part {
    Total before;
    Total all;
  };

  static constexpr int kAxis = Plan::kReduced.Last();
  static constexpr bool kAlong = Plan::kLineAxis == kAxis;
  static constexpr int kUsed = kAlong ? 1 : kLanes;  // Lanes of a total that differ.
  static constexpr int kBytes = kTotalBytes<Monoid, kUsed>;
  static constexpr int kRepeats = Plan::kRepeats[kAxis];
  static constexpr int kHolders = Units::ThreadsOn(Plan::kResults);
  static constexpr u32 kRowBits = Units::BitsOn(Plan::kReduced);
  static constexpr u32 kWarpBits = kRowBits / kPlaneThreads * kPlaneThreads;

  TILE_INLINE static Total InAllLanes(Total total) {
    const auto spread = [](auto line)
                            TILE_LAMBDA { return kAlong ? decltype(line)(line[0]) : line; };
    return LineByLine(spread, total);
  }
  TILE_INLINE static void Put(auto& spill, Total total) {
    ForEachNumber<kUsed>(total, [&](auto number) TILE_LAMBDA { spill.Put(number); });
  }
  TILE_INLINE static Total Take(auto& spill) {
    Total total = Monoid::Identity();
    ForEachNumber<kUsed>(total, [&](auto& number) TILE_LAMBDA { spill.Take(number); });
    return InAllLanes(total);
  }

  TILE_INLINE static Spill<kHolders> RecordAt(u64 records, i64 number) {
    return {PointerTo(records), number, 2 * kBytes, Units::template NumberOn<Plan::kResults>()};
  }
  TILE_INLINE static Carry<Monoid> Read(u64 records, i64 number) {
    auto record = RecordAt(records, number);
    return {.banked = Take(record), .recent = Take(record)};
  }

  TILE_INLINE static Part AcrossWarp(Total total) {
    constexpr u32 kWarp =
        Plan::kThreads >= kPlaneThreads ? ~0U : (1U << (Plan::kThreads % kPlaneThreads)) - 1;
    Part part = {.before = Monoid::Identity(), .all = total};
    Unroll<5>([&](auto bit) TILE_LAMBDA {
      if constexpr (((kRowBits >> bit) & 1) != 0) {
        Total other = part.all;
        ForEachNumber<kUsed>(other, [&](auto& number) TILE_LAMBDA {
          number = __shfl_xor_sync(kWarp, number, 1 << bit);
        });
        other = InAllLanes(other);
        const bool is_later = ((threadIdx.x >> bit) & 1) != 0;
        part = {.before = SelectTotal(is_later, Monoid::Combine(other, part.before), part.before),
                .all = Monoid::Combine(SelectTotal(is_later, other, part.all),
                                       SelectTotal(is_later, part.all, other))};
      }
    });
    return part;
  }

  // Every thread of the cube must call it.
  TILE_INLINE static void AcrossWarps(Part (&parts)[kRepeats]) {
    const auto place = [](int repeat, u32 thread) TILE_LAMBDA {
      return Spill<Plan::kThreads>(SharedPointer(), repeat, kBytes, thread);
    };
    TILE_UNROLL
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      auto mine = place(repeat, threadIdx.x);
      Put(mine, parts[repeat].all);
    }
    __syncthreads();
    TILE_UNROLL
    for (Part& part : parts) {
      Total all = Monoid::Identity();
      Total before = all;
      TILE_UNROLL
      for (u32 warp = 0; warp <= kWarpBits; warp += kPlaneThreads) {
        if ((warp & ~kWarpBits) != 0) continue;
        auto theirs = place(static_cast<int>(&part - parts), (threadIdx.x & ~kRowBits) + warp);
        before = SelectTotal(warp == (threadIdx.x & kWarpBits), all, before);
        all = Monoid::Combine(all, Take(theirs));
      }
      part = {.before = Monoid::Combine(before, part.before), .all = all};
    }
    __syncthreads();
  }

  Plan& plan_;
  Box<Plan> box_;
  bool exists_;
  Carry<Monoid> carry_;
};

template <typename Plan, bool kSecond>
TILE_INLINE void Scan(Plan& plan, const Launch<Plan, kSecond>& launch) {
  constexpr bool kWrites = kSecond || !Plan::kSplits;
  constexpr int kAxis = Plan::kReduced.Last();
  const Slice& slice = launch.slice;
  launch.cube.ForEachBlock([&](const Block<Plan>& block) TILE_LAMBDA {
    if (block.box.begin[kAxis] >= block.box.end[kAxis]) return;
    Scanner<Plan> scanner(plan, block.box);
    if (!block.first) {
      scanner.Resume(slice.carry, blockIdx.x);
    } else if constexpr (kSecond) {
#pragma unroll 4
      for (i64 back = block.partials - 1; back > 0; --back)
        scanner.StartAfter(slice.partials, block.partial - (back * block.partial_stride));
    }
#pragma unroll 1
    for (i64 step = block.steps.begin; step < block.steps.end; ++step)
      scanner.template TakeStep<kWrites>(step);
    if (!block.last) {
      scanner.Save(slice.carry, blockIdx.x);
    } else if constexpr (!kWrites) {
      scanner.Save(slice.partials, block.partial);
    }
  });
}

}  // namespace tilepool::tile

#endif  // KERNELS_FAMILIES_CUDA_SCAN_H_
