// wgmma. A product is computed when it is issued, and holds its operands and its accumulators until
// it is waited for. The four warps finish it together, as they do on a card.

#include <cstring>
#include <utility>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/machine/access.h"
#include "tests/gpusim/machine/block.h"
#include "tests/gpusim/machine/fragments.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

constexpr int kWarpsPerGroup = 4;

enum Variant : uint8_t { kLeftInRegisters = 1, kNegate = 2, kLeftMnMajor = 4, kRightMnMajor = 8 };

// Where an operand lies in shared memory.
class Layout {
 public:
  Layout(uint64_t descriptor, bool mn_major)
      : start_((descriptor & 0x3fff) * kCellBytes),
        leading_((descriptor >> 16 & 0x3fff) * kCellBytes),
        stride_((descriptor >> 32 & 0x3fff) * kCellBytes),
        width_(descriptor >> 62 ? 256 >> (descriptor >> 62) : kCellBytes),
        swizzle_(width_),
        mn_major_(mn_major && !Mutated(Mutation::kMajorFlagIgnored)) {
    if (descriptor >> 49 & 7) Fail(kUndefined, "a descriptor's base offset is not simulated");
    if (Mutated(Mutation::kOffsetsSwapped)) std::swap(leading_, stride_);
    if (Mutated(Mutation::kLeadingOffsetZero)) leading_ = 0;
    if (Mutated(Mutation::kNoWgmmaSwizzle) || Mutated(Mutation::kBothSwizzlesWrong))
      swizzle_ = kCellBytes;
  }

  bool mn_major() const { return mn_major_; }

  // Of one of the 8 cells that hold rows 8 * `eighth` and on, over one half of the depth. A cell
  // is a row if K-major, and otherwise a step in depth.
  uint32_t CellAddress(uint32_t eighth, uint32_t half, uint32_t cell) const {
    uint32_t offset = cell * width_;
    if (width_ == kCellBytes) {
      offset += eighth * stride_ + half * leading_;
    } else if (mn_major_) {
      offset +=
          eighth * kCellBytes / width_ * leading_ + eighth * kCellBytes % width_ + half * stride_;
    } else {
      offset += eighth * stride_ + half * kCellBytes;
    }
    return Swizzle(start_ + offset, swizzle_);
  }

 private:
  uint32_t start_;
  uint32_t leading_;
  uint32_t stride_;
  uint32_t width_;
  uint32_t swizzle_;
  bool mn_major_;
};

// What ldmatrix would give for those 8 cells, which are added to those `held`.
PerLane<uint32_t> ReadFragment(Warp& warp, const Layout& layout, int eighth, int half,
                               std::vector<uint32_t>& held) {
  SharedMemory& shared = SharedFor(warp);
  Matrix matrix;
  for (int cell = 0; cell < 8; ++cell) {
    held.push_back(layout.CellAddress(eighth, half, cell));
    std::memcpy(matrix[cell].data(), shared.BeginRead(held.back(), {warp.index, 0}), kCellBytes);
  }
  return std::bit_cast<PerLane<uint32_t>>(layout.mn_major() ? Transposed(matrix) : matrix);
}

// The first warp to get to a product reads B for all four.
const JointProduct& Join(Warp& warp, const Instruction& instruction, uint64_t descriptor) {
  Block& block = *warp.block;
  block.warpgroups.resize(block.warps.size() / kWarpsPerGroup);
  if (warp.number / kWarpsPerGroup >= std::ssize(block.warpgroups)) {
    Fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "wgmma needs a whole warpgroup");
  }
  Warpgroup& group = block.warpgroups[warp.number / kWarpsPerGroup];
  const uint64_t index = warp.products_issued - group.first_number;
  if (index == group.products.size()) {
    JointProduct& joint = group.products.emplace_back();
    joint.descriptor = descriptor;
    joint.right.resize(instruction.count / 4);
    joint.cells.reserve(16 * joint.right.size());
    const Layout layout(descriptor, instruction.variant & kRightMnMajor);
    for (size_t eighth = 0; eighth < joint.right.size(); ++eighth) {
      for (int half = 0; half < 2; ++half) {
        UnpackRight(instruction.other_type,
                    ReadFragment(warp, layout, eighth, half, joint.cells).data(), half,
                    joint.right[eighth]);
      }
    }
  }
  JointProduct& joint = group.products[index];
  if (joint.descriptor != descriptor || std::ssize(joint.right) != instruction.count / 4) {
    Fail(kUndefined, "the warps of a warpgroup disagree on a wgmma");
  }
  ++joint.issued;
  return joint;
}

// The operands are `count` accumulators, A, B, and whether to keep what the accumulators hold.
void Issue(Warp& warp, const Instruction& instruction) {
  warp.RequireAllLanes();
  if (!warp.products_fenced) Fail(kUndefined, "missing wgmma.fence before the first wgmma");
  const std::vector<Operand>& operands = instruction.operands;
  const JointProduct& joint = Join(warp, instruction, warp.Uniform(operands[operands.size() - 2]));
  Product product{warp.products_issued++, warp.product_groups, &instruction, {}};
  warp.holders.resize(warp.registers.size());
  LeftPanel left;
  if (instruction.variant & kLeftInRegisters) {
    for (int j = 0; j < 4; ++j) {
      const Operand fragment = operands[instruction.count + j];
      UnpackLeft(instruction.source_type, warp.Lanes<uint32_t>(fragment), j, left);
      warp.holders[fragment.slot] = warp.products_issued;
    }
  } else {
    const Layout layout(warp.Uniform(operands[instruction.count]),
                        instruction.variant & kLeftMnMajor);
    for (int j = 0; j < 4; ++j) {
      const int eighth = warp.number % kWarpsPerGroup * 2 + j % 2;
      UnpackLeft(instruction.source_type,
                 ReadFragment(warp, layout, eighth, j / 2, product.cells).data(), j, left);
    }
  }
  const bool keep = warp.Uniform(operands.back()) & 1;
  const int depth = 32 / Bytes(instruction.source_type);
  for (size_t eighth = 0; eighth < joint.right.size(); ++eighth) {
    Sums sums = Multiply(left, joint.right[eighth], depth);
    if (Mutated(Mutation::kAccumulatorOrder)) std::swap(sums[1], sums[2]);
    for (int i = 0; i < 4; ++i) {
      const Operand accumulator = operands[4 * eighth + i];
      uint32_t* lanes = warp.Lanes<uint32_t>(accumulator);
      if (instruction.variant & kNegate) {
        for (float& sum : sums[i]) sum = -sum;
      }
      Accumulate(instruction.type, instruction.saturate, sums[i], keep ? lanes : nullptr, lanes);
      warp.holders[accumulator.slot] = warp.products_issued;
    }
  }
  warp.block->counts.multiply_adds += 16 * 2 * instruction.count * depth;
  warp.products.push_back(std::move(product));
}

void Finish(Warp& warp, const Product& product, JointProduct& joint) {
  Block& block = *warp.block;
  const Actor actor{warp.index, 0};
  for (const uint32_t cell : product.cells)
    block.shared.EndRead(cell, actor, product.instruction->line);
  if (joint.awaited++ == 0) {
    for (const uint32_t cell : joint.cells)
      block.shared.EndRead(cell, actor, product.instruction->line);
    joint.finished = block.ordering.Now(actor);
  }
  block.ordering.Learn(warp.index, joint.finished);
}

void WaitForGroups(Warp& warp, const Instruction& instruction) {
  warp.RequireAllLanes();
  const uint32_t left = instruction.count + (Mutated(Mutation::kWgmmaWaitShort) ? 1 : 0);
  while (!warp.products.empty() && warp.products.front().group + left < warp.product_groups) {
    Warpgroup& group = warp.block->warpgroups[warp.number / kWarpsPerGroup];
    JointProduct& joint = group.products[warp.products.front().number - group.first_number];
    warp.stalled = joint.issued < kWarpsPerGroup;
    if (warp.stalled) return;
    Finish(warp, warp.products.front(), joint);
    warp.products.erase(warp.products.begin());
    if (joint.awaited < kWarpsPerGroup) continue;
    group.products.pop_front();
    ++group.first_number;
  }
}

void Commit(Warp& warp, const Instruction&) {
  warp.RequireAllLanes();
  ++warp.product_groups;
}

void Fence(Warp& warp, const Instruction&) {
  warp.RequireAllLanes();
  warp.products_fenced = true;
}

// Toggles `flag` if the next operand is `set`. It must otherwise be `clear`.
void TakeFlag(Decoder& decoder, Variant flag, int64_t clear, int64_t set) {
  const int64_t value = decoder.Immediate();
  decoder.Require(value == clear || value == set);
  if (value == set) decoder.instruction().variant ^= flag;
}

void DecodeProduct(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const auto [m, n, k] = decoder.TakeShape();
  TakeProductTypes(decoder);
  const bool integer = instruction.type == kS32;
  decoder.Require(m == 64 && n > 0 && n <= 256 && n % (integer && n > 32 ? 16 : 8) == 0);
  decoder.Require(k * Bytes(instruction.source_type) == 32);
  instruction.count = n / 2;
  decoder.Results(instruction.type, instruction.count);
  const bool in_registers = decoder.Peek().form == Argument::kVector;
  if (in_registers) instruction.variant |= kLeftInRegisters;
  decoder.Sources(in_registers ? kB32 : kB64, in_registers ? 4 : 1);
  decoder.Source(kB64);
  decoder.Source(kPred);
  decoder.Require(!instruction.operands.back().negated);
  if (integer) return;
  TakeFlag(decoder, kNegate, 1, -1);
  TakeFlag(decoder, kNegate, 1, -1);
  if (Bits(instruction.source_type) != 16) return;
  if (!in_registers) TakeFlag(decoder, kLeftMnMajor, 0, 1);
  TakeFlag(decoder, kRightMnMajor, 0, 1);
}

}  // namespace

void DecodeWgmma(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  decoder.RequireOnly(90);
  decoder.Expect("sync");
  decoder.Expect("aligned");
  instruction.flow = Flow::kConverge;
  const int action = decoder.ExpectAny({"mma_async", "fence", "commit_group", "wait_group"});
  instruction.run = std::array<Handler, 4>{Issue, Fence, Commit, WaitForGroups}[action];
  if (instruction.run == Issue) {
    DecodeProduct(decoder);
    return;
  }
  instruction.category = Category::kBarrier;
  if (instruction.run == WaitForGroups) instruction.count = decoder.Immediate();
}

}  // namespace gpusim
