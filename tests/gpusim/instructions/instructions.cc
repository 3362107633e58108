#include "tests/gpusim/instructions/instructions.h"

#include <array>
#include <string_view>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/machine/block.h"

namespace gpusim {
namespace {

void Trap(Warp&, const Instruction&) { Fail(CUDA_ERROR_LAUNCH_FAILED, "the kernel traps"); }

void DecodeTrap(Decoder& decoder) { decoder.instruction().run = Trap; }
void DecodeExit(Decoder& decoder) { decoder.instruction().flow = Flow::kExit; }

void DecodeSleep(Decoder& decoder) {
  decoder.Skip(decoder.TakeType({kU32}));
  decoder.instruction().run = DoNothing;
}

void DecodePrefetch(Decoder& decoder) {
  decoder.TakeSpace();
  if (decoder.Take("tensormap")) {
    decoder.RequireArchitecture(90);
  } else {
    decoder.ExpectAny({"L1", "L2", "L2::evict_last", "L2::evict_normal"});
  }
  decoder.Address();
  decoder.instruction().run = DoNothing;
}

// The policy's bits mean nothing here.
void DecodeCreatePolicy(Decoder& decoder) {
  decoder.RequireArchitecture(80);
  decoder.Expect("fractional");
  TakeCacheHints(decoder);
  decoder.Result(decoder.TakeType({kB64}));
  if (decoder.more()) decoder.Skip(kF32);
  decoder.instruction().run = DoNothing;
}

// A warp waits until others of its block have given up as many as it takes.
void SetRegisterLimit(Warp& warp, const Instruction& instruction) {
  warp.RequireAllLanes();
  if (warp.block->warps.size() % 4 != 0) Fail(kUndefined, "setmaxnreg needs whole warpgroups");
  const int more = instruction.count - warp.most_registers;
  if (instruction.variant == 0 ? more < 0 : more > 0) {
    Fail(kUndefined, "setmaxnreg goes the wrong way, from %d registers to %d", warp.most_registers,
         instruction.count);
  }
  warp.stalled = more > warp.block->spare_registers;
  if (warp.stalled) return;
  warp.block->spare_registers -= more;
  warp.most_registers = instruction.count;
}

void DecodeRegisterLimit(Decoder& decoder) {
  decoder.RequireOnly(90);
  decoder.instruction().variant = decoder.ExpectAny({"inc", "dec"});
  decoder.Expect("sync");
  decoder.Expect("aligned");
  decoder.TakeType({kU32});
  const int64_t registers = decoder.instruction().count = decoder.Immediate();
  decoder.Require(registers >= 24 && registers <= 256 && registers % 8 == 0);
  decoder.instruction().flow = Flow::kConverge;
  decoder.instruction().run = SetRegisterLimit;
}

void AwaitEarlierGrid(Warp& warp, const Instruction&) { warp.block->follows_earlier_grid = true; }

void DecodeGridDependency(Decoder& decoder) {
  decoder.RequireArchitecture(90);
  const bool waits = decoder.ExpectAny({"wait", "launch_dependents"}) == 0;
  decoder.instruction().run = waits ? AwaitEarlierGrid : DoNothing;
}

struct Opcode {
  std::string_view name;
  Category category;  // Unless the function knows better.
  void (*decode)(Decoder&);
};

constexpr auto kOpcodes = std::to_array<Opcode>({
    {"cvt", Category::kConvert, DecodeConvert},
    {"ld", Category::kGeneric, DecodeLoadOrStore},
    {"ldu", Category::kGeneric, DecodeLoadOrStore},
    {"st", Category::kGeneric, DecodeLoadOrStore},
    {"atom", Category::kAtomic, DecodeAtomic},
    {"red", Category::kAtomic, DecodeAtomic},
    {"bar", Category::kBarrier, DecodeBarrier},
    {"barrier", Category::kBarrier, DecodeBarrier},
    {"fence", Category::kBarrier, DecodeFence},
    {"membar", Category::kBarrier, DecodeFence},
    {"mbarrier", Category::kBarrier, DecodeMbarrier},
    {"mapa", Category::kInteger, DecodeMapAddress},
    {"griddepcontrol", Category::kBarrier, DecodeGridDependency},
    {"cp", Category::kCopy, DecodeCopy},
    {"ldmatrix", Category::kMatrixMove, DecodeMatrixMove},
    {"stmatrix", Category::kMatrixMove, DecodeMatrixMove},
    {"mma", Category::kMma, DecodeMma},
    {"wgmma", Category::kMma, DecodeWgmma},
    {"prefetch", Category::kGlobal, DecodePrefetch},
    {"createpolicy", Category::kInteger, DecodeCreatePolicy},
    {"setmaxnreg", Category::kControl, DecodeRegisterLimit},
    {"nanosleep", Category::kControl, DecodeSleep},
    {"trap", Category::kControl, DecodeTrap},
    {"exit", Category::kControl, DecodeExit},
});

}  // namespace

void DoNothing(Warp&, const Instruction&) {}

bool TakeCacheHints(Decoder& decoder) {
  decoder.TakeAny({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
                   "L1::no_allocate"});
  decoder.TakeAny({"L2::evict_normal", "L2::evict_unchanged", "L2::evict_first", "L2::evict_last"});
  decoder.TakeAny({"L2::64B", "L2::128B", "L2::256B"});
  return decoder.Take("L2::cache_hint");
}

void DecodeInstruction(Decoder& decoder) {
  for (const Opcode& opcode : kOpcodes) {
    if (opcode.name != decoder.name()) continue;
    decoder.instruction().category = opcode.category;
    opcode.decode(decoder);
    return;
  }
  if (DecodeMove(decoder) || DecodeBits(decoder) || DecodeComparison(decoder) ||
      DecodeCollective(decoder)) {
    return;
  }
  decoder.instruction().type = decoder.TakeType();
  decoder.Require(IsFloat(decoder.instruction().type) ? DecodeFloating(decoder)
                                                      : DecodeInteger(decoder));
}

}  // namespace gpusim
