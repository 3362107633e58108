#include "tests/gpusim/machine/warp.h"

#include <immintrin.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/machine/block.h"

namespace gpusim {
namespace {

template <typename Value>
void BlendAs(void* into, const void* from, uint32_t lanes) {
  auto* __restrict results = static_cast<Value*>(into);
  const auto* __restrict values = static_cast<const Value*>(from);
  for (int lane = 0; lane < kLanes; ++lane) {
    const Value mask = -static_cast<Value>(lanes >> lane & 1);
    results[lane] = (values[lane] & mask) | (results[lane] & ~mask);
  }
}

}  // namespace

void Warp::Blend(void* lanes, const void* values, int bytes) const {
  (bytes == 8 ? BlendAs<uint64_t> : BlendAs<uint32_t>)(lanes, values, active);
}

PerLane<uint64_t> Warp::ReadAll(Operand operand) {
  PerLane<uint64_t> values;
  if (operand.wide()) {
    std::copy_n(Lanes<uint64_t>(operand), kLanes, values.begin());
  } else {
    std::copy_n(Lanes<uint32_t>(operand), kLanes, values.begin());
  }
  return values;
}

void Warp::WriteAll(Operand operand, const PerLane<uint64_t>& values) {
  if (operand.wide()) {
    Commit(operand, values);
    return;
  }
  PerLane<uint32_t> narrow;
  std::ranges::copy(values, narrow.begin());
  Commit(operand, narrow);
}

uint32_t Warp::Where(Operand predicate) {
  const auto* vectors = reinterpret_cast<const __m256i*>(Lanes<uint32_t>(predicate));
  uint32_t lanes = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t eight =
        _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32(vectors[i], 31)));
    lanes |= eight << 8 * i;
  }
  return predicate.negated ? ~lanes : lanes;
}

uint64_t Warp::Uniform(Operand operand) {
  const uint64_t value = Read(operand, FirstLane(active));
  for (const int lane : Each(active)) {
    if (Read(operand, lane) != value) Fail(lane, kUndefined, "lanes disagree on a uniform operand");
  }
  return value;
}

void Warp::RequireAllLanes() const {
  if (active == kAllLanes) return;
  Fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "only lanes %#x run what takes the whole warp", active);
}

bool Warp::Run(int branches) {
  const std::vector<Instruction>& instructions = block->kernel().instructions;
  bool progress = false;
  for (Path& path : paths) path.stalled = false;
  for (; branches > 0; --branches) {
    const auto first = std::ranges::find(paths, false, &Path::stalled);
    if (first == paths.end()) break;
    const Path path = *first;
    const auto next = paths.erase(first);
    progress |= Follow(path, next == paths.end() ? std::numeric_limits<int>::max()
                                                 : instructions[next->position].rank);
  }
  return progress;
}

// Runs a path until it branches, stalls, or catches up with the next at rank `limit`.
bool Warp::Follow(Path path, int limit) {
  const Instruction* instructions = block->kernel().instructions.data();
  uint64_t* executions = block->counts.executions.data();
  for (position = path.position;; ++position) {
    const Instruction& instruction = instructions[position];
    if (instruction.rank >= limit || (position != path.position && !paths.empty() &&
                                      instruction.rank != instructions[position - 1].rank + 1)) {
      Place({position, path.lanes});
      return true;
    }
    active = instruction.guard.present() ? path.lanes & Where(instruction.guard) : path.lanes;
    if (active && instruction.flow >= Flow::kBranch) {
      ++executions[position];
      Branch(instruction, path.lanes);
      return true;
    }
    if (active) {
      stalled = instruction.flow == Flow::kConverge && !Converged(instruction, path.lanes);
      if (!stalled && !products.empty()) CheckHeldRegisters(instruction);
      if (!stalled) instruction.run(*this, instruction);
      if (stalled) {
        Place({position, path.lanes, true});
        return position != path.position;
      }
    }
    ++executions[position];
  }
}

bool Warp::Converged(const Instruction& instruction, uint32_t lanes) {
  if (!instruction.members.present()) return lanes == live;
  const uint32_t* members = Lanes<uint32_t>(instruction.members);
  uint32_t wanted = 0;
  uint32_t included = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    wanted |= active >> lane & 1 ? members[lane] : 0;
    included |= members[lane] & 1U << lane;
  }
  if (const uint32_t outside = active & ~included) {
    Fail(FirstLane(outside), CUDA_ERROR_ILLEGAL_INSTRUCTION,
         "a lane is not in its own member mask");
  }
  return (wanted & live & ~lanes) == 0;
}

void Warp::Branch(const Instruction& instruction, uint32_t lanes) {
  if (lanes != active) Place({position + 1, lanes & ~active});
  if (instruction.flow == Flow::kExit) {
    Exit(active);
  } else if (instruction.operands.empty()) {
    Place({instruction.targets[0], active});
  } else {
    for (const int lane : Each(active)) {
      const uint64_t choice = Read(instruction.operands[0], lane);
      if (choice >= instruction.targets.size()) Fail(lane, kUndefined, "no such branch target");
      Place({instruction.targets[choice], 1U << lane});
    }
  }
}

void Warp::Exit(uint32_t lanes) {
  live &= ~lanes;
  for (Path& path : paths) path.stalled = false;
  if (live == 0) block->Retire();
}

// Keeps the paths in order of rank, and joins those that meet.
void Warp::Place(Path path) {
  const std::vector<Instruction>& instructions = block->kernel().instructions;
  const auto place = std::ranges::find_if(paths, [&](const Path& other) {
    return instructions[other.position].rank >= instructions[path.position].rank;
  });
  if (place != paths.end() && place->position == path.position) {
    *place = {path.position, place->lanes | path.lanes};
  } else {
    paths.insert(place, path);
  }
}

// Until its wait, only another wgmma may name a wgmma's accumulators or its registers of A. The ISA
// makes no exception for a copy, and the assembler answers one by serialising every wgmma.
void Warp::CheckHeldRegisters(const Instruction& instruction) {
  for (const Operand operand : instruction.operands) {
    if (holders[operand.slot] <= products.front().number) continue;
    if (instruction.opcode.starts_with("wgmma")) return;
    const Instruction& product =
        *products[holders[operand.slot] - 1 - products.front().number].instruction;
    const bool accumulates = std::ranges::count(product.operands | std::views::take(product.count),
                                                operand.slot, &Operand::slot) > 0;
    Fail(kUndefined, "race: uses %s with no wait for the wgmma at PTX line %d",
         accumulates ? "an accumulator" : "a register of A", product.line);
  }
}

}  // namespace gpusim
