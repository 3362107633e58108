// What the simulator keeps in the 128 opaque bytes of a tensor map.

#ifndef TESTS_GPUSIM_MACHINE_TENSOR_MAP_H_
#define TESTS_GPUSIM_MACHINE_TENSOR_MAP_H_

#include <array>
#include <cstdint>

namespace gpusim {

struct TensorMap {
  static constexpr int kMostRank = 5;
  static constexpr uint64_t kSignature = 0x70616d726f736e74;

  uint64_t signature = kSignature;
  uint64_t address = 0;
  std::array<uint64_t, kMostRank> sizes = {};    // Innermost first.
  std::array<uint64_t, kMostRank> strides = {};  // In bytes.
  std::array<uint16_t, kMostRank> box = {};
  std::array<uint8_t, kMostRank> steps = {};
  int16_t rank = 0;
  uint16_t swizzle_bytes = 0;  // 16 for none.
};
static_assert(sizeof(TensorMap) <= 128);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_TENSOR_MAP_H_
