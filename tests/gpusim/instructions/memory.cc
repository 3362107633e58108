// Loads, stores and atomic operations.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "tests/gpusim/instructions/instructions.h"
#include "tests/gpusim/machine/access.h"

namespace gpusim {
namespace {

template <typename Value>
void Load(Warp& warp, const Instruction& instruction) {
  const int count = instruction.count;
  const Pointers pointers =
      Access(warp, instruction.space, AddressesOf(warp, instruction, count), count * sizeof(Value),
             instruction.variant ? Use::kAtomicRead : Use::kRead);
  for (int i = 0; i < count; ++i) {
    const Operand result = instruction.operands[i];
    const auto fill = [&](auto* lanes) {
      for (const int lane : Each(warp.active)) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): a signed byte is to be extended.
        lanes[lane] = reinterpret_cast<const Value*>(pointers[lane])[i];
      }
    };
    if (result.wide()) {
      fill(warp.Lanes<uint64_t>(result));
    } else {
      fill(warp.Lanes<uint32_t>(result));
    }
  }
}

// The same, where the address is a variable's and so the same in every lane.
void LoadParameter(Warp& warp, const Instruction& instruction) {
  const uint32_t active = warp.active;
  const int lane = FirstLane(active);
  warp.active = 1U << lane;
  instruction.inner(warp, instruction);
  warp.active = active;
  for (int i = 0; i < instruction.count; ++i) {
    PerLane<uint64_t> values;
    values.fill(warp.Read(instruction.operands[i], lane));
    warp.WriteAll(instruction.operands[i], values);
  }
}

template <typename Value>
void Store(Warp& warp, const Instruction& instruction) {
  const int count = instruction.count;
  Payload values;
  for (int i = 0; i < count; ++i) {
    const PerLane<uint64_t> lanes = warp.ReadAll(instruction.operands[1 + i]);
    for (int lane = 0; lane < kLanes; ++lane)
      reinterpret_cast<Value*>(values[lane].data())[i] = lanes[lane];
  }
  const Pointers pointers =
      Access(warp, instruction.space, AddressesOf(warp, instruction, 0), count * sizeof(Value),
             instruction.variant ? Use::kAtomicWrite : Use::kWrite, &values);
  for (int i = 0; i < count; ++i) {
    for (const int lane : Each(warp.active)) {
      reinterpret_cast<Value*>(pointers[lane])[i] =
          reinterpret_cast<Value*>(values[lane].data())[i];
    }
  }
}

Handler LoadOf(Type type) {
  if (Bits(type) == 8) return IsSigned(type) ? Load<int8_t> : Load<uint8_t>;
  if (Bits(type) == 16) return IsSigned(type) ? Load<int16_t> : Load<uint16_t>;
  if (Bits(type) == 32) return IsSigned(type) ? Load<int32_t> : Load<uint32_t>;
  return Load<uint64_t>;
}

Handler StoreOf(Type type) {
  if (Bits(type) <= 16) return Bits(type) == 8 ? Store<uint8_t> : Store<uint16_t>;
  return Bits(type) == 32 ? Store<uint32_t> : Store<uint64_t>;
}

// A variable knows its own space, which for a function's parameter is local memory.
void TakeAddress(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  if (const Variable* variable = decoder.PeekVariable()) {
    decoder.Require(instruction.space == variable->space || instruction.space == Space::kGeneric ||
                    (instruction.space == Space::kParameter && variable->space == Space::kLocal));
    instruction.space = variable->space;
  }
  decoder.Address();
}

enum Operation : uint8_t {
  kAnd,
  kOr,
  kExchange,
  kSwap,
  kXor,
  kAdd,
  kIncrement,
  kDecrement,
  kLeast,
  kMost
};

uint64_t AddFloats(Type type, uint64_t a, uint64_t b) {
  const Type element = ElementOf(type);
  uint64_t sum = 0;
  for (int shift = 0; shift < Bits(type); shift += Bits(element)) {
    sum |= EncodeFloat(element, DecodeFloat(element, a >> shift) + DecodeFloat(element, b >> shift))
           << shift;
  }
  return sum;
}

uint64_t Combine(const Instruction& instruction, uint64_t old, uint64_t b, uint64_t c) {
  const bool less =
      IsSigned(instruction.type) ? static_cast<int64_t>(b) < static_cast<int64_t>(old) : b < old;
  switch (instruction.variant) {
    case kAnd:
      return old & b;
    case kOr:
      return old | b;
    case kXor:
      return old ^ b;
    case kExchange:
      return b;
    case kSwap:
      return old == b ? c : old;
    case kAdd:
      return IsFloat(instruction.type) ? AddFloats(instruction.type, old, b) : old + b;
    case kIncrement:
      return old >= b ? 0 : old + 1;
    case kDecrement:
      return old == 0 || old > b ? b : old - 1;
    case kLeast:
      return less ? b : old;
    default:
      return less ? old : b;
  }
}

// Up to compare-and-swap, an operation can set part of fresh memory. The others need a value.
void Atomic(Warp& warp, const Instruction& instruction) {
  const Type type = instruction.type;
  const PerLane<uint64_t> addresses = AddressesOf(warp, instruction, 1);
  for (const int lane : Each(instruction.variant > kSwap ? warp.active : 0)) {
    const Space space =
        instruction.space == Space::kGeneric ? SpaceOf(addresses[lane]) : instruction.space;
    if (space == Space::kGlobal)
      AccessGlobal(*warp.block, addresses[lane], Bytes(type), Use::kRead, lane);
    if (space == Space::kShared)
      SharedFor(warp).RequireWritten(
          {static_cast<uint32_t>(addresses[lane]), static_cast<uint32_t>(Bytes(type))},
          {warp.index, 1U << lane});
  }
  const Pointers pointers =
      Access(warp, instruction.space, addresses, Bytes(type), Use::kAtomicWrite);
  for (const int lane : Each(warp.active)) {
    uint64_t old = 0;
    std::memcpy(&old, pointers[lane], Bytes(type));
    const uint64_t result = Combine(instruction, Extend(type, old),
                                    Extend(type, warp.Read(instruction.operands[2], lane)),
                                    warp.Read(instruction.operands.back(), lane));
    std::memcpy(pointers[lane], &result, Bytes(type));
    warp.Write(instruction.operands[0], lane, old);
  }
}

}  // namespace

void DecodeLoadOrStore(Decoder& decoder) {
  // In the order of Space.
  constexpr std::array kCategories = {Category::kGeneric, Category::kGlobal, Category::kShared,
                                      Category::kLocal, Category::kParameter};
  Instruction& instruction = decoder.instruction();
  const bool store = decoder.name() == "st";
  const Type type = instruction.type = decoder.TakeType();
  instruction.space = decoder.TakeSpace();
  instruction.category = kCategories[static_cast<int>(instruction.space)];
  instruction.count = 1 << (1 + decoder.TakeAny({"v2", "v4"}));
  decoder.Require(type != kPred && instruction.count * Bytes(type) <= 16);
  instruction.variant =
      decoder.TakeAny({"weak", "volatile", "relaxed", store ? "release" : "acquire"}) > 0 ? 1 : 0;
  decoder.TakeScope();
  const bool policy = TakeCacheHints(decoder);
  bool named = false;
  if (store) {
    decoder.TakeAny({"wb", "cg", "cs", "wt"});
    TakeAddress(decoder);
    decoder.Sources(type, instruction.count, Decoder::kOrWider);
  } else {
    decoder.TakeAny({"ca", "cg", "cs", "lu", "cv"});
    if (instruction.space == Space::kGlobal) decoder.Take("nc");
    decoder.Results(type, instruction.count, Decoder::kOrWider);
    named = decoder.PeekVariable();
    TakeAddress(decoder);
  }
  if (policy) decoder.Skip(kB64);
  instruction.run = store ? StoreOf(type) : LoadOf(type);
  if (named && instruction.space == Space::kParameter) {
    instruction.inner = std::exchange(instruction.run, LoadParameter);
  }
}

void DecodeAtomic(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const Type type = instruction.type = decoder.TakeType();
  instruction.space = decoder.TakeSpace();
  instruction.variant =
      decoder.ExpectAny({"and", "or", "exch", "cas", "xor", "add", "inc", "dec", "min", "max"});
  decoder.Require(Bits(type) >= 16 && (!IsFloat(type) || instruction.variant == kAdd));
  if (ElementOf(type) == kBf16) decoder.RequireArchitecture(90);
  decoder.TakeAny({"relaxed", "acquire", "release", "acq_rel"});
  decoder.TakeScope();
  decoder.Take("noftz");
  if (decoder.name() == "atom") {
    decoder.Result(type);
  } else {
    decoder.Absent();
  }
  TakeAddress(decoder);
  decoder.Source(type);
  if (instruction.variant == kSwap) decoder.Source(type);
  if (TakeCacheHints(decoder)) decoder.Skip(kB64);
  instruction.run = Atomic;
}

}  // namespace gpusim
