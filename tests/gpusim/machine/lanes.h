// Sets of a warp's lanes, and values for each lane.

#ifndef TESTS_GPUSIM_MACHINE_LANES_H_
#define TESTS_GPUSIM_MACHINE_LANES_H_

#include <array>
#include <bit>
#include <cstdint>

namespace gpusim {

inline constexpr int kLanes = 32;
inline constexpr uint32_t kAllLanes = ~0U;

template <typename Value>
using PerLane = std::array<Value, kLanes>;

inline int FirstLane(uint32_t lanes) { return std::countr_zero(lanes); }

// For `for (int lane : Each(lanes))`.
class Each {
 public:
  explicit Each(uint32_t lanes) : lanes_(lanes) {}

  Each begin() const { return *this; }
  static Each end() { return Each(0); }
  int operator*() const { return FirstLane(lanes_); }
  void operator++() { lanes_ &= lanes_ - 1; }
  bool operator==(const Each&) const = default;

 private:
  uint32_t lanes_;
};

// What fresh memory and registers hold: not a number in any floating-point type.
inline constexpr uint8_t kPoison = 0xff;

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_LANES_H_
