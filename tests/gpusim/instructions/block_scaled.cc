// mma.sync on 4-bit floats with block scales, which sm_120 has. Its registers are laid out as
// fragments.h says. Lanes 4g and 4g + 1 have the scales of A's rows g and g + 8, and lane 4g those
// of B's column g, from the lowest byte on.

#include <array>
#include <bit>
#include <cmath>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/machine/block.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

constexpr int kScaledDepth = 64;

// A row or a column. A scale's range is too wide for a float to hold the products.
using ScaledLine = std::array<double, kScaledDepth>;

// With two to a line they are ue8m0, and with four ue4m3.
double ScaleOf(uint32_t word, int which, int scales) {
  const uint8_t code =
      word >> 8 * (Mutated(Mutation::kScaleBytesReversed) ? scales - 1 - which : which);
  if (scales == 2) return code == 0xff ? NAN : std::ldexp(1.0, code - 127);
  if (code & 0x80) Fail(kUndefined, "a ue4m3 scale has its top bit set");
  return DecodeFloat(kE4m3, code);
}

// `low` and `high` are the four lanes that have each half of its depth.
ScaledLine LineOf(const uint32_t* low, const uint32_t* high, uint32_t word, int scales) {
  static constexpr std::array kMagnitudes = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  ScaledLine line;
  for (int which = 0, k = 0; which < scales; ++which) {
    for (const double scale = ScaleOf(word, which, scales); k < (which + 1) * kScaledDepth / scales;
         ++k) {
      const uint32_t code = (k < 32 ? low : high)[k / 8 % 4] >> k % 8 * 4;
      line[k] = (code & 8 ? -scale : scale) * kMagnitudes[code & 7];
    }
  }
  return line;
}

// The operands are D, A, B, C, and the scales of A and of B. `count` is how many a line has.
void MultiplyScaled(Warp& warp, const Instruction& instruction) {
  warp.RequireAllLanes();
  const auto lanes = [&](int operand) {
    return warp.Lanes<uint32_t>(instruction.operands[operand]);
  };
  std::array<ScaledLine, 16> rows;
  std::array<ScaledLine, 8> columns;
  for (int g = 0; g < 8; ++g) {
    for (int half = 0; half < 2; ++half) {
      const int giver = 4 * g + (Mutated(Mutation::kScaleRowsSwapped) ? 1 - half : half);
      rows[g + 8 * half] = LineOf(lanes(4 + half) + 4 * g, lanes(6 + half) + 4 * g,
                                  lanes(14)[giver], instruction.count);
    }
    columns[g] = LineOf(lanes(8) + 4 * g, lanes(9) + 4 * g, lanes(15)[4 * g], instruction.count);
  }
  std::array<PerLane<uint32_t>, 4> results;
  for (int i = 0; i < 4; ++i) {
    for (int lane = 0; lane < kLanes; ++lane) {
      double sum = std::bit_cast<float>(lanes(10 + i)[lane]);
      for (int k = 0; k < kScaledDepth; ++k)
        sum += rows[lane / 4 + 8 * (i / 2)][k] * columns[2 * (lane % 4) + i % 2][k];
      results[i][lane] = std::bit_cast<uint32_t>(static_cast<float>(sum));
    }
  }
  for (int i = 0; i < 4; ++i) warp.Commit(instruction.operands[i], results[i]);
  warp.block->counts.multiply_adds += 16 * 8 * kScaledDepth;
}

}  // namespace

void DecodeBlockScaled(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  decoder.RequireOnly(120);
  for (const char* modifier : {"m16n8k64", "kind::mxf4nvf4", "f32", "e2m1", "e2m1", "f32"})
    decoder.Expect(modifier);
  instruction.count = 2 << decoder.ExpectAny({"scale_vec::2X", "scale_vec::4X"});
  decoder.Expect(instruction.count == 2 ? "ue8m0" : "ue4m3");
  decoder.Results(kF32, 4);
  decoder.Sources(kB32, 4);
  decoder.Sources(kB32, 2);
  decoder.Sources(kF32, 4);
  for (int side = 0; side < 2; ++side) {
    decoder.Source(kB32);
    decoder.Zeros(2);  // No other byte and no other lane is simulated.
  }
  instruction.flow = Flow::kConverge;
  instruction.run = MultiplyScaled;
}

}  // namespace gpusim
