// Fills a stage with the threads' own instructions: with cp.async where the operand is a plain
// load, and otherwise with lines that are evaluated in registers. The operand also has:
//
//   kAlignment   in bytes, of what cp.async copies
//   kLinear      whether its address is a stride times each coordinate, inside or not
//   kWidthFirst  whether neighbouring threads should take neighbouring rows, as a transposing
//                gather wants, and not neighbouring lines
//   kPadding     what stands for terms beyond the share
//
// and the plan has Locate or Evaluate for it. A row or column beyond the share repeats one inside.

#ifndef KERNELS_TILE_CUDA_FILL_H_
#define KERNELS_TILE_CUDA_FILL_H_

#include "kernels/tile/cuda/stage.h"

namespace tilepool::tile {

// Copies the first `bytes` of a line to `to + kOffset`, and makes the rest zeros.
template <int kAlignment, u32 kOffset>
TILE_INLINE void CopyAsync(u32 to, u64 from, int bytes) {
  TILE_UNROLL
  for (int offset = 0; offset < 16; offset += kAlignment) {
    if constexpr (kAlignment == 16) {
      asm volatile("cp.async.cg.shared.global [%0 + %3], [%1], 16, %2;" ::"r"(to), "l"(from),
                   "r"(bytes), "n"(kOffset)
                   : "memory");
    } else {
      const int part = static_cast<int>(Least(Greatest(bytes - offset, 0), kAlignment));
      asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to + kOffset + offset),
                   "l"(from + offset), "r"(part), "n"(kAlignment)
                   : "memory");
    }
  }
}

// Ends a group of this thread's copies, and waits until at most `kGroups` are under way.
TILE_INLINE void CommitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kGroups>
TILE_INLINE void AwaitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kGroups) : "memory");
}

// A thread must not exit before its copies have landed.
TILE_INLINE void OutlastCopies() {
  CommitCopies();
  AwaitCopies<0>();
}

// One thread's part, of `kThreads`. Other work may go between Fetch and Put, to hide the loads.
template <typename Plan, typename Operand, int kThreads>
class Fill {
 public:
  // Whether so few registers hold a step that the next can be fetched meanwhile.
  static constexpr bool kIsLight = Operand::kDelivery == Delivery::kTma;

  // What is the same in every step: where a thread's first line is, in a stage and in a block.
  struct Seat {
    TILE_INLINE Seat(Plan& /*plan*/, u32 thread)
        : has_lines(kLines >= kThreads || thread < kLines),
          offset(Kept(OffsetOf(thread))),
          first(Move({}, thread)) {
      ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA {
        if constexpr (Plan::kBlock[axis] > 1) first[axis] = static_cast<Index>(Kept(first[axis]));
      });
    }

    bool has_lines;
    u32 offset;
    Point<Plan> first;
  };

  TILE_INLINE Fill(u32 stage, const Seat& seat) : stage_(stage), seat_(&seat) {}

  // `corner` is the step's first point.
  TILE_INLINE void Fetch(Plan& plan, const Point<Plan>& corner, const Point<Plan>& end) {
    if (!seat_->has_lines) return;
    if constexpr (Operand::kDelivery == Delivery::kSync) {
      Unroll<kCount>([&](auto i) TILE_LAMBDA {
        lines_[i] = Evaluate(plan, PointOf<true>(i, corner, end), end);
      });
    } else if constexpr (Operand::kDelivery == Delivery::kAsync) {
      constexpr int kLast = VolumeOf(kWalked, Plan::kBlock) - 1;
      if (IsInside<Plan, kWalked>(Moved<kWalked, Plan::kBlock>(corner, kLast), end)) {
        Unroll<kCount>([&](auto i) TILE_LAMBDA { Copy<false>(plan, i, corner, end); });
      } else {
        Unroll<kCount>([&](auto i) TILE_LAMBDA { Copy<true>(plan, i, corner, end); });
      }
    }
  }

  TILE_INLINE void Put() const {
    if constexpr (Operand::kDelivery == Delivery::kSync) {
      if (seat_->has_lines)
        Unroll<kCount>([&](auto i) TILE_LAMBDA {
          WriteShared(Join(stage_, seat_->offset, OffsetOf(i * kThreads)), lines_[i]);
        });
    }
  }

 private:
  using Layout = Stage<Plan, Operand>;
  using Raw = Layout::Raw;

  static constexpr int kLinesPerRow = Layout::kRowBytes / 16;
  static constexpr int kLines = Layout::kRows * kLinesPerRow;
  static constexpr int kCount = Pieces(kLines, kThreads);
  static constexpr List kDepthAxes = Operand::kDepthAxes;
  static constexpr List kAxes =
      Operand::kByDepth ? Operand::kAxes.Then(kDepthAxes) : kDepthAxes.Then(Operand::kAxes);
  static constexpr int kLineAxis = kAxes.Last();

  // A step that overhangs on none of these is copied the quick way. It is the width of attention's
  // keys that changes from step to step.
  static constexpr bool kWalksWidth = !Plan::kResults.HasAll(Operand::kAxes);
  static constexpr List kWalked = kWalksWidth ? kAxes : kDepthAxes;

  // Of the line that has `number` in the threads' order. Both are linear in its bits.
  static constexpr u32 RowOf(u32 number) {
    return Operand::kWidthFirst ? number % Layout::kRows : number / kLinesPerRow;
  }
  static constexpr u32 PlaceOf(u32 number) {
    return Operand::kWidthFirst ? number / Layout::kRows : number % kLinesPerRow;
  }

  [[nodiscard]] TILE_INLINE Point<Plan> FirstOf(Point<Plan> corner) const {
    ForEachAxis<kAxes>([&](auto axis) TILE_LAMBDA { corner[axis] += seat_->first[axis]; });
    return corner;
  }

  static constexpr u32 OffsetOf(u32 number) {
    return Layout::OffsetInRow(RowOf(number), 16 * PlaceOf(number));
  }

  TILE_INLINE static Point<Plan> Move(Point<Plan> at, u32 number) {
    return Moved<kAxes, Plan::kBlock>(at,
                                      ((RowOf(number) * kLinesPerRow) + PlaceOf(number)) * kLanes);
  }

  template <bool kClamps>
  TILE_INLINE Point<Plan> PointOf(auto i, const Point<Plan>& corner, const Point<Plan>& end) const {
    const Point<Plan> at = Move(FirstOf(corner), i * kThreads);
    return kClamps ? Clamped<Plan, Operand::kAxes>(at, corner, end) : at;
  }

  TILE_INLINE static Bits<16> Evaluate(Plan& plan, const Point<Plan>& at, const Point<Plan>& end) {
    const Line<Raw> padding = Splat<Raw>(Operand::kPadding);
    Bits<16> bits = Pack(padding);
    if (IsInside<Plan, kDepthAxes>(at, end)) {
      WithLanes<Plan, kLineAxis>(at, end, [&](auto lanes) TILE_LAMBDA {
        bits = Pack(Select(lanes, plan.Evaluate(Operand(), at, lanes), padding));
      });
    }
    return bits;
  }

  template <bool kOverhangs>
  TILE_INLINE void Copy(Plan& plan, auto i, const Point<Plan>& corner,
                        const Point<Plan>& end) const {
    constexpr bool kClamps = (kOverhangs || !kWalksWidth) && !Plan::kEven.HasAll(Operand::kAxes);
    Point<Plan> at = PointOf<kClamps>(i, corner, end);
    const bool wanted = !kOverhangs || IsInside<Plan, kDepthAxes>(at, end);
    ForEachAxis<kDepthAxes>([&](auto axis)
                                TILE_LAMBDA { at[axis] = wanted ? at[axis] : corner[axis]; });
    Index lanes = kLanes;
    if constexpr ((kOverhangs || !kWalked.Has(kLineAxis)) && !Plan::kWholeLines.Has(kLineAxis))
      lanes = end[kLineAxis] - at[kLineAxis] < kLanes ? end[kLineAxis] - at[kLineAxis] : kLanes;
    Source source = plan.Locate(Operand(), at, wanted);
    if constexpr (Operand::kLinear && !kOverhangs && !kClamps) {
      // The same address, put so that a step finds only one, and adds constants to it.
      const auto address = [&](const Point<Plan>& of)
                               TILE_LAMBDA { return plan.Locate(Operand(), of, true).address; };
      source.address = address(FirstOf(corner)) + (address(Move({}, i * kThreads)) - address({}));
    }
    constexpr u32 kOffset = OffsetOf(i * kThreads);
    CopyAsync<Operand::kAlignment, PlainPart(kOffset)>(
        Join(stage_, seat_->offset, kOffset - PlainPart(kOffset)), source.address,
        wanted && source.inside ? lanes * sizeof(Raw) : 0);
  }

  u32 stage_;
  const Seat* seat_;
  Bits<16> lines_[Operand::kDelivery == Delivery::kSync ? kCount : 1];
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_FILL_H_
