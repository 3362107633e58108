// What a warp's lanes do together in registers. None of it orders their accesses to memory.

#include <algorithm>

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/machine/warp.h"

namespace gpusim {
namespace {

enum Direction : uint8_t { kUp, kDown, kButterfly, kIndex };

// A lane that takes no part gives poison.
void Shuffle(Warp& warp, const Instruction& instruction) {
  const uint32_t* values = warp.Lanes<uint32_t>(instruction.operands[2]);
  const uint32_t* choices = warp.Lanes<uint32_t>(instruction.operands[3]);
  const uint32_t* bounds = warp.Lanes<uint32_t>(instruction.operands[4]);
  const uint32_t* members = warp.Lanes<uint32_t>(instruction.members);
  PerLane<uint32_t> results;
  PerLane<uint32_t> inside;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int choice = choices[lane] & 31;
    const int segment = bounds[lane] >> 8 & 31;
    const int bound = (lane & segment) | (bounds[lane] & 31 & ~segment);
    const std::array<int, 4> sources = {lane - choice, lane + choice, lane ^ choice,
                                        (lane & segment) | (choice & ~segment)};
    const int wanted = sources[instruction.variant];
    inside[lane] = instruction.variant == kUp ? wanted >= bound : wanted <= bound;
    const int source = inside[lane] ? wanted : lane;
    results[lane] = (warp.active & members[lane]) >> source & 1 ? values[source] : ~0U;
  }
  warp.Commit(instruction.operands[0], results);
  if (instruction.operands[1].present()) warp.Commit(instruction.operands[1], inside);
}

void DecodeShuffle(Decoder& decoder) {
  decoder.instruction().variant = decoder.ExpectAny({"up", "down", "bfly", "idx"});
  decoder.ResultPair(decoder.TakeType({kB32}));
  for (int i = 0; i < 3; ++i) decoder.Source(kB32);
  decoder.instruction().run = Shuffle;
}

uint32_t Partners(Warp& warp, const Instruction& instruction, int lane) {
  return warp.active & warp.Read(instruction.members, lane);
}

void Vote(Warp& warp, const Instruction& instruction) {
  const uint32_t ayes = warp.Where(instruction.operands[1]);
  for (const int lane : Each(warp.active)) {
    const uint32_t voters = Partners(warp, instruction, lane);
    const uint32_t all = (ayes & voters) == voters ? 1 : 0;
    const uint32_t any = ayes & voters ? 1 : 0;
    const std::array<uint32_t, 4> outcomes = {ayes & voters, all, any, all | (any ^ 1)};
    warp.Write(instruction.operands[0], lane, outcomes[instruction.variant]);
  }
}

void DecodeVote(Decoder& decoder) {
  decoder.instruction().variant = decoder.ExpectAny({"ballot", "all", "any", "uni"});
  decoder.Result(decoder.TakeType({decoder.instruction().variant == 0 ? kB32 : kPred}));
  decoder.Source(kPred);
  decoder.instruction().run = Vote;
}

void Elect(Warp& warp, const Instruction& instruction) {
  for (const int lane : Each(warp.active)) {
    const int leader = FirstLane(Partners(warp, instruction, lane));
    warp.Write(instruction.operands[0], lane, leader);
    warp.Write(instruction.operands[1], lane, lane == leader ? 1 : 0);
  }
}

void DecodeElect(Decoder& decoder) {
  decoder.RequireArchitecture(90);
  decoder.ResultPair(kB32);
  decoder.instruction().run = Elect;
}

void Reduce(Warp& warp, const Instruction& instruction) {
  const PerLane<uint64_t> values = warp.ReadAll(instruction.operands[1]);
  for (const int lane : Each(warp.active)) {
    int64_t total = Extend(instruction.type, values[lane]);
    for (const int other : Each(Partners(warp, instruction, lane) & ~(1U << lane))) {
      const int64_t value = Extend(instruction.type, values[other]);
      const std::array totals = {total + value, std::min(total, value), std::max(total, value),
                                 total & value, total | value,          total ^ value};
      total = totals[instruction.variant];
    }
    warp.Write(instruction.operands[0], lane, total);
  }
}

void DecodeReduce(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  decoder.RequireArchitecture(80);
  instruction.variant = decoder.ExpectAny({"add", "min", "max", "and", "or", "xor"});
  instruction.type = decoder.TakeType({kU32, kS32, kB32});
  decoder.Operands(kB32, {kB32});
  instruction.run = Reduce;
}

void ActiveMask(Warp& warp, const Instruction& instruction) {
  for (const int lane : Each(warp.active)) warp.Write(instruction.operands[0], lane, warp.active);
}

}  // namespace

bool DecodeCollective(Decoder& decoder) {
  const std::string_view name = decoder.name();
  if (name == "activemask") {
    decoder.Result(decoder.TakeType({kB32}));
    decoder.instruction().run = ActiveMask;
    return true;
  }
  void (*decode)(Decoder&) = nullptr;
  if (name == "shfl") decode = DecodeShuffle;
  if (name == "vote") decode = DecodeVote;
  if (name == "elect") decode = DecodeElect;
  if (name == "redux") decode = DecodeReduce;
  if (!decode) return false;
  decoder.instruction().category = Category::kShuffle;
  decoder.Expect("sync");
  decode(decoder);
  decoder.Members();
  return true;
}

}  // namespace gpusim
