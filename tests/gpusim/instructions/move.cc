// Moves between registers, and between kinds of address.

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/instructions/lanewise.h"
#include "tests/gpusim/machine/access.h"

namespace gpusim {
namespace {

void Pack(Warp& warp, const Instruction& instruction) {
  const int bits = Bits(instruction.source_type);
  const uint64_t mask = ~uint64_t{0} >> (64 - bits);
  PerLane<uint64_t> whole = {};
  for (int i = 0; i < instruction.count; ++i) {
    const uint32_t* part = warp.Lanes<uint32_t>(instruction.operands[1 + i]);
    for (int lane = 0; lane < kLanes; ++lane) whole[lane] |= (part[lane] & mask) << i * bits;
  }
  warp.WriteAll(instruction.operands[0], whole);
}

void Unpack(Warp& warp, const Instruction& instruction) {
  const int bits = Bits(instruction.source_type);
  const PerLane<uint64_t> whole = warp.ReadAll(instruction.operands.back());
  for (int i = 0; i < instruction.count; ++i) {
    PerLane<uint32_t> part;
    for (int lane = 0; lane < kLanes; ++lane) part[lane] = whole[lane] >> i * bits;
    warp.Commit(instruction.operands[i], part);
  }
}

// Time is not simulated, so a warp's clock moves only when it is read.
void ReadClock(Warp& warp, const Instruction& instruction) {
  PerLane<uint64_t> now;
  now.fill(warp.clock += 1000);
  warp.WriteAll(instruction.operands[0], now);
}

// Takes the next operand's length as the number of parts that the type is cut into.
Type TakeParts(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  instruction.count = decoder.Peek().terms.size();
  for (const Type part : {kB8, kB16, kB32}) {
    if (Bits(part) * instruction.count == Bits(instruction.type)) instruction.source_type = part;
  }
  decoder.Require(Bits(instruction.source_type) * instruction.count == Bits(instruction.type));
  return instruction.source_type;
}

void DecodeMov(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const Type type = instruction.type = decoder.TakeType();
  if (decoder.Peek().terms.size() > 1) {
    const Type part = TakeParts(decoder);
    decoder.Results(part, instruction.count);
    decoder.Source(type);
    instruction.run = Unpack;
    return;
  }
  decoder.Result(type);
  if (decoder.Peek().terms.size() > 1) {
    const Type part = TakeParts(decoder);
    decoder.Sources(part, instruction.count);
    instruction.run = Pack;
    return;
  }
  if (Bits(type) == 64 && decoder.Peek().terms[0].name == "%clock64") {
    decoder.Label();
    instruction.run = ReadClock;
    return;
  }
  // The special registers may be read as 16 bits.
  decoder.Source(type, Bits(type) == 16 ? Decoder::kOrWider : Decoder::kExact);
  decoder.Require(!instruction.operands[1].negated);
  instruction.run = ByWidth(
      type, []<typename Value>(Value) { return Alike<Value, 1>([](Value a) { return a; }); });
}

void ShiftAddress(Warp& warp, const Instruction& instruction) {
  warp.WriteAll(instruction.operands[0], AddressesOf(warp, instruction, 1));
}

void DecodeCvta(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const Space space = decoder.TakeSpace();
  decoder.Require(space != Space::kGeneric);
  instruction.offsets[0] = decoder.Take("to") ? -WindowOf(space) : WindowOf(space);
  decoder.Operands(decoder.TakeType({kU64}), {kU64});
  instruction.run = ShiftAddress;
}

void TestSpace(Warp& warp, const Instruction& instruction) {
  for (const int lane : Each(warp.active)) {
    const bool inside = SpaceOf(warp.Read(instruction.operands[1], lane)) == instruction.space;
    warp.Write(instruction.operands[0], lane, inside ? 1 : 0);
  }
}

}  // namespace

bool DecodeMove(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  if (decoder.name() == "mov") {
    DecodeMov(decoder);
  } else if (decoder.name() == "cvta") {
    DecodeCvta(decoder);
  } else if (decoder.name() == "isspacep") {
    instruction.space = decoder.TakeSpace();
    decoder.Operands(kPred, {kU64});
    instruction.run = TestSpace;
  } else {
    return false;
  }
  instruction.category = Category::kMove;
  return true;
}

}  // namespace gpusim
