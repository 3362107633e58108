// Barriers, fences and mbarriers.

#include <map>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/machine/access.h"
#include "tests/gpusim/machine/cluster.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

void SynchronizeWarp(Warp& warp, const Instruction&) {
  warp.block->ordering.SynchronizeLanes(warp.ActorOf(warp.active));
}

enum BarrierVariant : uint8_t { kSynchronize, kArrive, kCountVotes, kAllVotes, kAnyVotes };

// The operands are a result, the barrier, a count of threads and a vote. Only the second is needed.
void Barrier(Warp& warp, const Instruction& instruction) {
  const std::vector<Operand>& operands = instruction.operands;
  const bool wait = instruction.variant != kArrive;
  if (warp.at_barrier == Warp::AtBarrier::kNo) {
    if (wait) warp.at_barrier = Warp::AtBarrier::kWaiting;
    warp.block->Arrive(warp, warp.Uniform(operands[1]),
                       operands[2].present() ? warp.Uniform(operands[2]) : 0, wait,
                       operands[0].present() ? warp.Where(operands[3]) & warp.active : 0);
  }
  warp.stalled = warp.at_barrier == Warp::AtBarrier::kWaiting;
  if (warp.stalled) return;
  warp.at_barrier = Warp::AtBarrier::kNo;
  if (!operands[0].present()) return;
  int result = warp.barrier_votes;
  if (instruction.variant == kAllVotes) result = static_cast<int>(result == warp.barrier_voters);
  if (instruction.variant == kAnyVotes) result = static_cast<int>(result > 0);
  for (const int lane : Each(warp.active)) warp.Write(operands[0], lane, result);
}

void ArriveAsCluster(Warp& warp, const Instruction& instruction) {
  warp.block->cluster.Arrive(warp, instruction.variant != 0 || warp.fenced_initialization);
  warp.fenced_initialization = false;
}

// It is taken to publish all that the warp has done, and not its mbarriers alone.
void FenceInitialization(Warp& warp, const Instruction&) { warp.fenced_initialization = true; }

void AwaitCluster(Warp& warp, const Instruction&) {
  warp.stalled = !warp.block->cluster.Await(warp);
}

void DecodeClusterBarrier(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  decoder.RequireArchitecture(90);
  instruction.run = decoder.ExpectAny({"arrive", "wait"}) == 0 ? ArriveAsCluster : AwaitCluster;
  instruction.variant = decoder.TakeAny({"relaxed", "release", "acquire"}) == 0 ? 0 : 1;
  instruction.flow = Flow::kConverge;
  decoder.Take("aligned");
}

void MapToMember(Warp& warp, const Instruction& instruction) {
  for (const int lane : Each(warp.active)) {
    const uint64_t own = warp.Read(instruction.operands[1], lane) % (1U << kRankShift);
    const uint64_t rank =
        Mutated(Mutation::kMapToSelf) ? warp.block->rank : warp.Read(instruction.operands[2], lane);
    warp.Write(instruction.operands[0], lane, own | (rank + 1) << kRankShift);
  }
}

void FenceProxy(Warp& warp, const Instruction&) {
  warp.block->ordering.FenceProxy(warp.ActorOf(warp.active));
}

// The low half of a generic address in shared memory is its shared address.
uint32_t MbarrierAddress(Warp& warp, const Instruction& instruction, int lane) {
  const uint64_t address = warp.Read(instruction.operands[1], lane) + instruction.offsets[0];
  if (instruction.space == Space::kGeneric && SpaceOf(address) != Space::kShared) {
    Fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "an mbarrier is not in shared memory");
  }
  return address;
}

// For all of these, the operands are a result or nothing, the mbarrier, and a value or nothing.
Mbarrier& MbarrierOf(Warp& warp, const Instruction& instruction, int lane) {
  const uint32_t address = MbarrierAddress(warp, instruction, lane);
  const uint32_t member = address >> kRankShift;
  Block& block = member == 0 ? *warp.block : warp.block->cluster.Member(member - 1, lane);
  block.shared.set_line(instruction.line);
  return block.mbarriers.At(address % (1U << kRankShift), {warp.index, 1U << lane});
}

void Initialize(Warp& warp, const Instruction& instruction) {
  SharedFor(warp);
  for (const int lane : Each(warp.active)) {
    warp.block->mbarriers.Initialize(MbarrierAddress(warp, instruction, lane),
                                     {warp.index, 1U << lane},
                                     warp.Read(instruction.operands[2], lane));
  }
}

void Invalidate(Warp& warp, const Instruction& instruction) {
  for (const int lane : Each(warp.active)) MbarrierOf(warp, instruction, lane).count = 0;
}

enum ArrivalVariant : uint8_t { kArrives = 1, kExpectsBytes = 2 };

void Arrive(Warp& warp, const Instruction& instruction) {
  const Operand value = instruction.operands[2];
  for (const int lane : Each(warp.active)) {
    Mbarrier& barrier = MbarrierOf(warp, instruction, lane);
    const int64_t number = value.present() ? warp.Read(value, lane) : 1;
    warp.Write(instruction.operands[0], lane, barrier.phase);
    if (instruction.variant & kExpectsBytes) barrier.Change(0, number);
    if (!(instruction.variant & kArrives)) continue;
    warp.block->ordering.Release({warp.index, 1U << lane}, barrier.gathering);
    barrier.Change(instruction.variant & kExpectsBytes ? -1 : -number, 0);
  }
}

// try_wait may suspend a thread, and here does so until it succeeds. test_wait may not, so each
// failure lets a copy land. A state from `arrive` has its phase's parity in its lowest bit.
void Wait(Warp& warp, const Instruction& instruction) {
  const bool suspends = instruction.variant != 0;
  const Mbarrier* barrier = nullptr;
  std::map<const Mbarrier*, uint32_t> acquirers;
  uint32_t address = 0;
  PerLane<uint32_t> passed = {};
  bool failed = false;
  for (const int lane : Each(warp.active)) {
    if (!barrier || address != MbarrierAddress(warp, instruction, lane)) {
      address = MbarrierAddress(warp, instruction, lane);
      barrier = &MbarrierOf(warp, instruction, lane);
    }
    passed[lane] = (barrier->phase ^ warp.Read(instruction.operands[2], lane)) & 1;
    if (Mutated(Mutation::kMbarrierAlwaysReady)) passed[lane] = 1;
    failed |= !passed[lane];
    if (failed && suspends) break;
    if (passed[lane]) acquirers[barrier] |= 1U << lane;
  }
  warp.stalled = failed && suspends;
  if (warp.stalled) return;
  for (const auto& [acquired, lanes] : acquirers)
    warp.block->ordering.Acquire(warp.ActorOf(lanes), acquired->completed);
  warp.Commit(instruction.operands[0], passed);
  if (failed) warp.block->mbarriers.Land(0);
}

void DecodeWait(Decoder& decoder, bool suspends) {
  if (suspends) decoder.RequireArchitecture(90);
  decoder.Result(kPred);
  decoder.Address();
  decoder.Source(decoder.Take("parity") ? kB32 : kB64);
  if (suspends && decoder.more()) decoder.Skip(kU32);
  decoder.instruction().variant = suspends ? 1 : 0;
  decoder.instruction().run = Wait;
}

void DecodeArrival(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  if (decoder.Take("arrive")) {
    instruction.variant |= kArrives;
    decoder.Result(kB64);
  } else {
    decoder.Absent();
  }
  if (decoder.Take("expect_tx")) instruction.variant |= kExpectsBytes;
  decoder.Require(instruction.variant != 0);
  decoder.Address();
  if (decoder.more() || (instruction.variant & kExpectsBytes)) {
    decoder.RequireArchitecture(90);
    decoder.Source(kU32);
  } else {
    decoder.Absent();
  }
  instruction.run = Arrive;
}

}  // namespace

void DecodeBarrier(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  if (decoder.Take("warp")) {
    decoder.Expect("sync");
    decoder.Members();
    instruction.run = SynchronizeWarp;
    return;
  }
  if (decoder.Take("cluster")) {
    DecodeClusterBarrier(decoder);
    return;
  }
  decoder.Take("cta");
  decoder.Take("aligned");
  instruction.variant = decoder.ExpectAny({"sync", "arrive", "red"});
  const bool votes = instruction.variant == kCountVotes;
  if (votes) {
    instruction.variant += decoder.ExpectAny({"popc", "and", "or"});
    decoder.Result(decoder.TakeType({instruction.variant == kCountVotes ? kU32 : kPred}));
  } else {
    decoder.Absent();
  }
  decoder.Source(kU32);
  if (decoder.left() > (votes ? 1 : 0) || instruction.variant == kArrive) {
    decoder.Source(kU32);
  } else {
    decoder.Absent();
  }
  if (votes) decoder.Source(kPred);
  instruction.flow = Flow::kConverge;
  instruction.run = Barrier;
}

void DecodeMapAddress(Decoder& decoder) {
  decoder.RequireArchitecture(90);
  decoder.Expect("shared::cluster");
  decoder.Result(decoder.TakeType({kU32}));
  decoder.Source(kU32);
  decoder.Source(kU32);
  decoder.instruction().run = MapToMember;
}

// Clusters run one at a time and every store is seen at once, so most fences have no effect.
void DecodeFence(Decoder& decoder) {
  decoder.instruction().run = DoNothing;
  if (decoder.Take("proxy")) {
    decoder.RequireArchitecture(90);
    decoder.Expect("async");
    if (decoder.TakeSpace() != Space::kGlobal) decoder.instruction().run = FenceProxy;
    return;
  }
  if (decoder.Take("mbarrier_init")) {
    decoder.RequireArchitecture(90);
    decoder.instruction().run = FenceInitialization;
  }
  decoder.TakeAny({"sc", "acq_rel", "acquire", "release"});
  decoder.ExpectAny({"cta", "cluster", "gpu", "gl", "sys"});
}

void DecodeMbarrier(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  decoder.RequireArchitecture(80);
  decoder.TakeType({kB64});
  instruction.space = decoder.TakeSpace();
  decoder.Require(instruction.space == Space::kShared || instruction.space == Space::kGeneric);
  decoder.TakeAny({"acquire", "release", "relaxed"});
  decoder.TakeScope();
  const int action = decoder.TakeAny({"init", "inval", "test_wait", "try_wait"});
  if (action < 0) {
    DecodeArrival(decoder);
  } else if (action >= 2) {
    DecodeWait(decoder, action == 3);
  } else {
    decoder.Absent();
    decoder.Address();
    if (action == 0) decoder.Source(kU32);
    instruction.run = action == 0 ? Initialize : Invalidate;
  }
}

}  // namespace gpusim
