// Lists of axes, and of things by axis.

#ifndef KERNELS_TILE_LIST_H_
#define KERNELS_TILE_LIST_H_

#include "kernels/tile/numbers.h"

namespace tilepool::tile {

// Axes, outermost first, or a number for each axis. It can be a template argument.
struct List {
  static constexpr int kCapacity = 32;

  int size = 0;
  i64 items[kCapacity] = {};

  constexpr List() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): so that a plan can say `= {0, 2}`.
  constexpr List(auto... values) : size(sizeof...(values)), items{values...} {}

  constexpr i64 operator[](int index) const { return items[index]; }
  [[nodiscard]] constexpr i64 Last() const { return items[size - 1]; }

  [[nodiscard]] constexpr i64 Product() const {
    i64 product = 1;
    for (int i = 0; i < size; ++i) product *= items[i];
    return product;
  }

  [[nodiscard]] constexpr bool Has(i64 item) const {
    for (int i = 0; i < size; ++i) {
      if (items[i] == item) return true;
    }
    return false;
  }

  [[nodiscard]] constexpr bool HasAll(List others) const {
    for (int i = 0; i < others.size; ++i) {
      if (!Has(others[i])) return false;
    }
    return true;
  }

  [[nodiscard]] constexpr List Then(List more) const {
    List both = *this;
    for (int i = 0; i < more.size; ++i) both.items[both.size++] = more[i];
    return both;
  }

  // With another value at `index`, unless that is -1.
  [[nodiscard]] constexpr List With(int index, i64 value) const {
    List changed = *this;
    if (index >= 0) changed.items[index] = value;
    return changed;
  }

  // As long, with `value` throughout.
  [[nodiscard]] constexpr List Filled(i64 value) const {
    List filled = *this;
    for (int i = 0; i < size; ++i) filled.items[i] = value;
    return filled;
  }

  // Without the first, and without the last.
  [[nodiscard]] constexpr List Inner() const { return Part(1, size); }
  [[nodiscard]] constexpr List Outer() const { return Part(0, size - 1); }

 private:
  [[nodiscard]] constexpr List Part(int begin, int end) const {
    List part;
    for (int i = begin; i < end; ++i) part.items[part.size++] = items[i];
    return part;
  }
};

// One T for each of `kRank` axes.
template <typename T, int kRank>
struct ByAxis {
  T items[kRank > 0 ? kRank : 1] = {};

  TILE_INLINE T& operator[](i64 axis) { return items[axis]; }
  TILE_INLINE const T& operator[](i64 axis) const { return items[axis]; }
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_LIST_H_
