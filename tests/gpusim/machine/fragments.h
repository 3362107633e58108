// The tensor cores' product: 16 rows by 8 columns, over 32 bytes of depth.
//
// Lane 4g + t holds, in register j of A, row g + 8(j % 2) at depth bytes 16(j / 2) + 4t and on; in
// register j of B, column g at depth bytes 16j + 4t and on; and in accumulator i, row g + 8(i / 2)
// of column 2t + i % 2. Panels are laid out so that each accumulator is a sum of whole vectors.

#ifndef TESTS_GPUSIM_MACHINE_FRAGMENTS_H_
#define TESTS_GPUSIM_MACHINE_FRAGMENTS_H_

#include <array>
#include <cstdint>

#include "tests/gpusim/machine/lanes.h"
#include "tests/gpusim/ptx/types.h"

namespace gpusim {

// Eight rows of eight 16-bit elements. Read as 32 words, it is a register of each lane.
using Matrix = std::array<std::array<uint16_t, 8>, 8>;
Matrix Transposed(const Matrix& matrix);

inline constexpr int kMostDepth = 32;

// Every element is exact as a float, and so is every sum of 32 products of bytes.
struct alignas(32) LeftPanel {
  std::array<std::array<PerLane<float>, kMostDepth>, 2> values;  // By i / 2, depth and lane.
};
struct alignas(32) RightPanel {
  RightPanel() {}  // NOLINT(modernize-use-equals-default): spares a vector of them the zeroing.

  std::array<std::array<std::array<float, 4>, 2>, kMostDepth> values;  // By depth, i % 2 and t.
};
using Sums = std::array<PerLane<float>, 4>;

// These take the lanes of register `j`.
void UnpackLeft(Type type, const uint32_t* lanes, int j, LeftPanel& panel);
void UnpackRight(Type type, const uint32_t* lanes, int j, RightPanel& panel);

Sums Multiply(const LeftPanel& left, const RightPanel& right, int depth);

// Sets one accumulator, of f32 or s32, to `sums` plus `addend` if there is one.
void Accumulate(Type type, bool saturate, const PerLane<float>& sums, const uint32_t* addend,
                uint32_t* result);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_FRAGMENTS_H_
