// ldmatrix, stmatrix and mma.sync.

#include <cstring>

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/machine/access.h"
#include "tests/gpusim/machine/block.h"
#include "tests/gpusim/machine/fragments.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

// Lanes 8j to 8j + 7 have the addresses of matrix j's rows.
PerLane<uint64_t> RowAddresses(Warp& warp, const Instruction& instruction, int operand) {
  warp.RequireAllLanes();
  PerLane<uint64_t> addresses = AddressesOf(warp, instruction, operand);
  if (instruction.space == Space::kGeneric) {
    for (uint64_t& address : addresses) address = SpaceOf(address) == Space::kShared ? address : 0;
  }
  CountConflicts(warp, addresses, kAllLanes >> (kLanes - 8 * instruction.count), kCellBytes);
  return addresses;
}

void LoadMatrices(Warp& warp, const Instruction& instruction) {
  const PerLane<uint64_t> addresses = RowAddresses(warp, instruction, instruction.count);
  SharedMemory& shared = SharedFor(warp);
  for (int j = 0; j < instruction.count; ++j) {
    Matrix matrix;
    for (int row = 0; row < 8; ++row) {
      const Piece piece{static_cast<uint32_t>(addresses[8 * j + row])};
      std::memcpy(matrix[row].data(), shared.Read(piece, {warp.index, 0}), kCellBytes);
    }
    if (instruction.variant) matrix = Transposed(matrix);
    std::memcpy(warp.Lanes<uint32_t>(instruction.operands[j]), &matrix, sizeof(matrix));
  }
}

void StoreMatrices(Warp& warp, const Instruction& instruction) {
  const PerLane<uint64_t> addresses = RowAddresses(warp, instruction, 0);
  SharedMemory& shared = SharedFor(warp);
  for (int j = 0; j < instruction.count; ++j) {
    Matrix matrix;
    std::memcpy(&matrix, warp.Lanes<uint32_t>(instruction.operands[1 + j]), sizeof(matrix));
    if (instruction.variant) matrix = Transposed(matrix);
    for (int row = 0; row < 8; ++row) {
      shared.Write({static_cast<uint32_t>(addresses[8 * j + row])}, {warp.index, 0}, Use::kWrite,
                   reinterpret_cast<const uint8_t*>(matrix[row].data()));
    }
  }
}

// The operands are D, A, B and C. `count` is how many registers B has.
void MultiplyAdd(Warp& warp, const Instruction& instruction) {
  warp.RequireAllLanes();
  const Operand* a = &instruction.operands[4];
  const Operand* b = a + 2 * instruction.count;
  const Operand* c = b + instruction.count;
  LeftPanel left;
  RightPanel right;
  for (int j = 0; j < 2 * instruction.count; ++j) {
    UnpackLeft(instruction.source_type, warp.Lanes<uint32_t>(a[j]), j, left);
  }
  for (int j = 0; j < instruction.count; ++j) {
    UnpackRight(instruction.other_type, warp.Lanes<uint32_t>(b[j]), j, right);
  }
  const int depth = 16 * instruction.count / Bytes(instruction.source_type);
  Sums sums = Multiply(left, right, depth);
  if (Mutated(Mutation::kAccumulatorOrder)) std::swap(sums[1], sums[2]);
  std::array<PerLane<uint32_t>, 4> results;
  for (int i = 0; i < 4; ++i) {
    Accumulate(instruction.type, instruction.saturate, sums[i], warp.Lanes<uint32_t>(c[i]),
               results[i].data());
  }
  for (int i = 0; i < 4; ++i) warp.Commit(instruction.operands[i], results[i]);
  warp.block->counts.multiply_adds += 16 * 8 * depth;
}

}  // namespace

void DecodeMatrixMove(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) decoder.Expect(modifier);
  instruction.count = 1 << decoder.ExpectAny({"x1", "x2", "x4"});
  instruction.variant = decoder.Take("trans") ? 1 : 0;
  instruction.space = decoder.TakeSpace();
  decoder.Require(instruction.space == Space::kShared || instruction.space == Space::kGeneric);
  instruction.flow = Flow::kConverge;
  if (decoder.name() == "ldmatrix") {
    decoder.Results(kB32, instruction.count);
    decoder.Address();
    instruction.run = LoadMatrices;
  } else {
    decoder.RequireArchitecture(90);
    decoder.Address();
    decoder.Sources(kB32, instruction.count);
    instruction.run = StoreMatrices;
  }
}

void TakeProductTypes(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  instruction.type = decoder.TakeType({kF32, kS32});
  if (instruction.type == kS32) {
    instruction.source_type = decoder.TakeType({kS8, kU8});
    instruction.other_type = decoder.TakeType({kS8, kU8});
    instruction.saturate = decoder.Take("satfinite");
    return;
  }
  const Type a = instruction.source_type = decoder.TakeType({kF16, kBf16, kTf32, kE4m3, kE5m2});
  instruction.other_type = Bits(a) == 8 ? decoder.TakeType({kE4m3, kE5m2}) : decoder.TakeType({a});
}

void DecodeMma(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  for (const char* modifier : {"sync", "aligned", "row", "col"}) decoder.Expect(modifier);
  if (decoder.Take("block_scale")) {
    DecodeBlockScaled(decoder);
    return;
  }
  const auto [m, n, k] = decoder.TakeShape();
  TakeProductTypes(decoder);
  decoder.TakeType({instruction.type});
  const Type type = instruction.source_type;
  const int depth_bytes = k * Bytes(type);
  decoder.Require(m == 16 && n == 8 && (depth_bytes == 16 || depth_bytes == 32));
  if (type != kF16 || k != 8) decoder.RequireArchitecture(type == kE4m3 || type == kE5m2 ? 89 : 80);
  instruction.count = depth_bytes / 16;
  decoder.Results(instruction.type, 4);
  decoder.Sources(kB32, 2 * instruction.count);
  decoder.Sources(kB32, instruction.count);
  decoder.Sources(instruction.type, 4);
  instruction.flow = Flow::kConverge;
  instruction.run = MultiplyAdd;
}

}  // namespace gpusim
