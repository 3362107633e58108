// cp.async, from global to shared memory.

#include <cstring>
#include <utility>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/machine/access.h"
#include "tests/gpusim/machine/block.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

// The third operand, if any, is how many bytes to read, or else whether to read none.
uint32_t BytesToRead(Warp& warp, const Instruction& instruction, int lane) {
  if (instruction.operands.size() == 2) return instruction.count;
  const Operand limit = instruction.operands[2];
  if (limit.bits == 1) return warp.Where(limit) >> lane & 1 ? 0 : instruction.count;
  return warp.Read(limit, lane);
}

void StartCopy(Warp& warp, const Instruction& instruction) {
  Block& block = *warp.block;
  SharedMemory& shared = SharedFor(warp);
  const uint32_t size = instruction.count;
  const PerLane<uint64_t> destinations = AddressesOf(warp, instruction, 0, 0);
  const PerLane<uint64_t> sources = AddressesOf(warp, instruction, 1, 1);
  uint32_t reading = 0;
  for (const int lane : Each(warp.active)) {
    const uint32_t bytes = BytesToRead(warp, instruction, lane);
    if (bytes > size) Fail(lane, kUndefined, "a copy of %u bytes reads %u", size, bytes);
    std::array<uint8_t, kCellBytes> value = {};
    if (bytes > 0) {
      reading |= 1U << lane;
      RequireAligned(sources[lane], size, lane);
      std::memcpy(value.data(), AccessGlobal(block, sources[lane], bytes, Use::kRead, lane), bytes);
    }
    const Piece piece{static_cast<uint32_t>(destinations[lane]), size};
    shared.BeginCopy(piece, {warp.index, 1U << lane}, value.data());
    warp.copies.push_back({piece, lane, warp.copy_groups[lane], instruction.line});
  }
  CountConflicts(warp, destinations, warp.active, size);
  if (block.counting) block.counts.loads.Add(sources, reading, size);
}

void Commit(Warp& warp, const Instruction&) {
  for (const int lane : Each(warp.active)) ++warp.copy_groups[lane];
}

void WaitForGroups(Warp& warp, const Instruction& instruction) {
  Block& block = *warp.block;
  const uint32_t left = instruction.count + (Mutated(Mutation::kCopyWaitShort) ? 1 : 0);
  std::erase_if(warp.copies, [&](const Copy& copy) {
    if (!(warp.active >> copy.lane & 1) || copy.group + left >= warp.copy_groups[copy.lane])
      return false;
    block.shared.EndCopy(copy.piece, block.ordering.Now({warp.index, 1U << copy.lane}), copy.line);
    return true;
  });
}

void WaitForAll(Warp& warp, const Instruction& instruction) {
  Commit(warp, instruction);
  WaitForGroups(warp, instruction);
}

// Hands a lane's copies over to an mbarrier, after which no group of theirs can be waited for.
void ArriveOnLanding(Warp& warp, const Instruction& instruction) {
  Block& block = *warp.block;
  const PerLane<uint64_t> addresses = AddressesOf(warp, instruction, 0);
  SharedFor(warp);
  std::vector<Transfer> transfers;
  PerLane<size_t> transfer_of = {};
  for (const int lane : Each(warp.active)) {
    Mbarrier& barrier = block.mbarriers.At(addresses[lane], {warp.index, 1U << lane});
    if (instruction.variant) barrier.Change(1, 0);
    if (transfers.empty() || transfers.back().barrier != &barrier) {
      transfers.push_back({.barrier = &barrier, .line = instruction.line});
    }
    ++transfers.back().arrivals;
    transfer_of[lane] = transfers.size() - 1;
  }
  std::erase_if(warp.copies, [&](const Copy& copy) {
    if (!(warp.active >> copy.lane & 1)) return false;
    transfers[transfer_of[copy.lane]].pieces.push_back(copy.piece);
    return true;
  });
  for (Transfer& transfer : transfers) block.mbarriers.Start(std::move(transfer));
}

void DecodeStart(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const bool bypass = decoder.ExpectAny({"ca", "cg"}) == 1;
  decoder.ExpectAny({"shared", "shared::cta"});
  decoder.Expect("global");
  const bool policy = TakeCacheHints(decoder);
  decoder.Address();
  decoder.Address();
  const int size = instruction.count = decoder.Immediate();
  decoder.Require(size == 16 || (!bypass && (size == 4 || size == 8)));
  if (decoder.left() > (policy ? 1 : 0)) decoder.Source(decoder.PeekIsPredicate() ? kPred : kU32);
  if (policy) decoder.Skip(kB64);
  instruction.run = StartCopy;
}

}  // namespace

void DecodeCopy(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  decoder.RequireArchitecture(80);
  decoder.Expect("async");
  if (decoder.Take("bulk")) {
    DecodeBulkCopy(decoder);
    return;
  }
  const int action = decoder.TakeAny({"commit_group", "wait_group", "wait_all", "mbarrier"});
  if (action < 0) {
    DecodeStart(decoder);
    return;
  }
  instruction.category = Category::kBarrier;
  instruction.run =
      std::array<Handler, 4>{Commit, WaitForGroups, WaitForAll, ArriveOnLanding}[action];
  if (instruction.run == WaitForGroups) instruction.count = decoder.Immediate();
  if (instruction.run == ArriveOnLanding) {
    decoder.Expect("arrive");
    instruction.variant = decoder.Take("noinc") ? 0 : 1;
    decoder.TakeAny({"shared", "shared::cta"});
    decoder.TakeType({kB64});
    decoder.Address();
  }
}

}  // namespace gpusim
