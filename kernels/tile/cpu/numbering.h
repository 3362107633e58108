// Numbers the points or the lines of a box, so that a register block can span several axes.

#ifndef KERNELS_TILE_CPU_NUMBERING_H_
#define KERNELS_TILE_CPU_NUMBERING_H_

#include "kernels/tile/cpu/box.h"
#include "kernels/tile/cpu/line.h"

namespace tilepool::tile {

// Row-major on `kAxes`, in pieces that have `kUnit` points of the last of them.
template <typename Plan, List kAxes, int kUnit>
class Numbering {
 public:
  TILE_INLINE explicit Numbering(const Box<Plan>& box) : box_(box) {}

  [[nodiscard]] TILE_INLINE i64 count() const {
    i64 count = 1;
    TILE_UNROLL
    for (int i = 0; i < kAxes.size; ++i) count *= CountOn(i);
    return count;
  }

  // `at`, moved to the start of piece `number`. The last piece stands for any beyond it.
  [[nodiscard]] TILE_INLINE Point<Plan> At(Point<Plan> at, i64 number) const {
    auto rest = static_cast<u32>(Least(number, count() - 1));
    TILE_UNROLL
    for (int i = kAxes.size - 1; i >= 0; --i) {
      const auto base = static_cast<u32>(CountOn(i));
      at[kAxes[i]] = box_[kAxes[i]].begin + ((i == 0 ? rest : rest % base) * UnitOn(i));
      rest /= base;
    }
    return at;
  }

  // How many points the piece at `at` has.
  [[nodiscard]] TILE_INLINE i64 SizeAt(const Point<Plan>& at) const {
    if constexpr (kAxes.size == 0 || kUnit == 1) {
      return 1;
    } else {
      return Least(box_[kAxes.Last()].end - at[kAxes.Last()], kUnit);
    }
  }

  [[nodiscard]] TILE_INLINE auto LanesAt(const Point<Plan>& at) const {
    if constexpr (Plan::kWhole[kAxes.Last()] % kLanes == 0) {
      return AllLanes();
    } else {
      return FirstLanes(SizeAt(at));
    }
  }

 private:
  static constexpr i64 UnitOn(int i) { return i == kAxes.size - 1 ? kUnit : 1; }
  [[nodiscard]] TILE_INLINE i64 CountOn(int i) const {
    return Pieces(box_[kAxes[i]].size(), UnitOn(i));
  }

  Box<Plan> box_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_NUMBERING_H_
