#include "tests/gpusim/machine/fragments.h"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

namespace gpusim {
namespace {

template <typename Function>
PerLane<float> Map(const uint32_t* lanes, int shift, Function function) {
  PerLane<float> values;
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = function(lanes[lane] >> shift);
  return values;
}

float Half(uint32_t bits) { return std::bit_cast<_Float16>(static_cast<uint16_t>(bits)); }

// The element of each lane's register that starts at bit `shift`.
PerLane<float> Elements(Type type, const uint32_t* lanes, int shift) {
  switch (type) {
    case kTf32:
      return Map(lanes, 0, [](uint32_t bits) { return std::bit_cast<float>(bits & ~0x1fffU); });
    case kBf16:
      return Map(lanes, shift, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case kF16:
      return Map(lanes, shift, [](uint32_t bits) { return Half(bits); });
    case kE5m2:
      return Map(lanes, shift, [](uint32_t bits) { return Half(bits << 8); });
    case kE4m3:  // As an f16 whose exponent is 8 too small.
      return Map(lanes, shift, [](uint32_t bits) {
        const uint32_t magnitude = bits & 0x7f;
        return 256 * Half(magnitude == 0x7f ? 0x7fff : (bits & 0x80) << 8 | magnitude << 7);
      });
    case kS8:
      return Map(lanes, shift, [](uint32_t bits) { return static_cast<int8_t>(bits); });
    default:
      return Map(lanes, shift, [](uint32_t bits) { return static_cast<uint8_t>(bits); });
  }
}

}  // namespace

Matrix Transposed(const Matrix& matrix) {
  Matrix result;
  for (int row = 0; row < 8; ++row) {
    for (int column = 0; column < 8; ++column) result[row][column] = matrix[column][row];
  }
  return result;
}

void UnpackLeft(Type type, const uint32_t* lanes, int j, LeftPanel& panel) {
  const int bits = Bits(type);
  const int packed = 32 / bits;
  for (int element = 0; element < packed; ++element) {
    const PerLane<float> values = Elements(type, lanes, element * bits);
    for (int t = 0; t < 4; ++t) {
      float* row = panel.values[j % 2][(4 * (j / 2) + t) * packed + element].data();
      for (int lane = 0; lane < kLanes; lane += 8) {
        _mm256_store_ps(row + lane,
                        _mm256_permutevar_ps(_mm256_loadu_ps(&values[lane]), _mm256_set1_epi32(t)));
      }
    }
  }
}

void UnpackRight(Type type, const uint32_t* lanes, int j, RightPanel& panel) {
  const int bits = Bits(type);
  const int packed = 32 / bits;
  for (int element = 0; element < packed; ++element) {
    const PerLane<float> values = Elements(type, lanes, element * bits);
    for (int t = 0; t < 4; ++t) {
      auto& row = panel.values[(4 * j + t) * packed + element];
      for (int column = 0; column < 8; ++column)
        row[column % 2][column / 2] = values[4 * column + t];
    }
  }
}

Sums Multiply(const LeftPanel& left, const RightPanel& right, int depth) {
  using Vector = float __attribute__((vector_size(32)));
  Sums sums;
  for (int half = 0; half < 2; ++half) {
    std::array<Vector, 8> totals = {};
    for (int k = 0; k < depth; ++k) {
      const auto* columns = reinterpret_cast<const __m128*>(right.values[k].data());
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        totals[i] = _mm256_fmadd_ps(_mm256_load_ps(&left.values[half][k][i % 4 * 8]),
                                    _mm256_broadcast_ps(columns + i / 4), totals[i]);
      }
    }
    std::memcpy(&sums[2 * half], totals.data(), sizeof(totals));
  }
  return sums;
}

void Accumulate(Type type, bool saturate, const PerLane<float>& sums, const uint32_t* addend,
                uint32_t* result) {
  PerLane<uint32_t> totals = {};
  if (addend) std::memcpy(totals.data(), addend, sizeof(totals));
  if (type == kF32) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const float total = std::bit_cast<float>(totals[lane]) + sums[lane];
      totals[lane] = __builtin_isnan(total) ? 0x7fffffff : std::bit_cast<uint32_t>(total);
    }
  } else {
    using Limits = std::numeric_limits<int32_t>;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t total =
          int64_t{static_cast<int32_t>(totals[lane])} + static_cast<int32_t>(sums[lane]);
      totals[lane] = saturate ? std::clamp<int64_t>(total, Limits::min(), Limits::max()) : total;
    }
  }
  std::memcpy(result, totals.data(), sizeof(totals));
}

}  // namespace gpusim
