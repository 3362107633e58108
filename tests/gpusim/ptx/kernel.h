// An entry point, decoded once into instructions that a warp can run.

#ifndef TESTS_GPUSIM_PTX_KERNEL_H_
#define TESTS_GPUSIM_PTX_KERNEL_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/gpusim/ptx/types.h"

namespace gpusim {

struct Instruction;
struct Warp;
using Handler = void (*)(Warp&, const Instruction&);

// A place in a warp's registers, where constants and special registers also live. A slot holds 32
// bits for each lane; a 64-bit value takes two slots. Bits above a narrow value are arbitrary, and
// a predicate is 0 or 1.
struct Operand {
  uint32_t slot = 0;  // The first two slots take results that nobody wants.
  uint8_t bits = 0;   // Zero if there is no operand.
  bool negated = false;

  bool present() const { return bits != 0; }
  bool wide() const { return bits == 64; }
};

enum class Flow : uint8_t {
  kOnward,
  kConverge,  // Waits for the lanes in `members`, or else for the whole warp.
  kBranch,    // To the only target, or to the one that the operand picks.
  kExit,
};

// clang-format off
enum class Category : uint8_t {
  kMove, kInteger, kFloat, kConvert, kCompare, kControl, kShuffle, kBarrier, kParameter, kLocal,
  kGlobal, kShared, kGeneric, kAtomic, kCopy, kTma, kMatrixMove, kMma,
};
// clang-format on

struct Instruction {
  Handler run = nullptr;
  Handler inner = nullptr;        // What `run` wraps, if anything.
  std::vector<Operand> operands;  // As written, with vectors flattened.
  Operand guard;
  Operand members;
  Flow flow = Flow::kOnward;
  Category category = Category::kInteger;
  Type type = kB32;
  Type source_type = kB32;
  Type other_type = kB32;
  Space space = Space::kGeneric;
  Rounding rounding = Rounding::kNearestEven;
  bool flush = false;  // Subnormal numbers, to zero.
  bool saturate = false;
  uint32_t variant = 0;  // The handler gives these two their meaning.
  int count = 0;
  std::array<int64_t, 3> offsets = {};  // Of the addresses among the operands, in order.
  std::vector<int> targets;
  int rank = 0;  // See ptx/reconverge.h.
  int line = 0;
  std::string_view opcode;
};

// The first four have x, y and z.
// clang-format off
enum class Special : uint8_t {
  kThread, kBlockSize, kBlock, kGridSize, kLane, kWarp, kLanesEqual, kLanesBelow, kLanesUpTo,
  kLanesAbove, kLanesFrom, kDynamicSharedBytes, kClusterRank,
};
// clang-format on

// Where shared memory starts. A card keeps the addresses below for itself.
inline constexpr uint32_t kSharedStart = 1024;

// The history of accesses has room for the warps and the mbarriers of no more.
inline constexpr int kMostClusterBlocks = 2;

struct Kernel {
  struct Parameter {
    int offset;
    int bytes;
  };
  struct Constant {
    Operand operand;
    uint64_t value;
    bool in_dynamic_shared;  // If so, the value counts from where that starts.
  };
  struct SpecialRegister {
    Operand operand;
    Special which;
    int axis;
  };

  std::string name;
  std::vector<Instruction> instructions;
  std::vector<Parameter> parameters;
  std::vector<Constant> constants;
  std::vector<SpecialRegister> specials;
  uint32_t slots = 2;
  int parameter_bytes = 0;
  int local_bytes = 0;
  int static_shared_bytes = 0;
  int dynamic_shared_alignment = 16;
  int most_threads = 1024;
  std::array<uint32_t, 3> required_block = {};  // Zeros if any will do.
  int cluster_blocks = 1;

  uint32_t dynamic_shared_start() const;
};

template <typename Integer>
constexpr Integer RoundUp(Integer value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

inline uint32_t Kernel::dynamic_shared_start() const {
  return RoundUp(kSharedStart + static_shared_bytes, dynamic_shared_alignment);
}

}  // namespace gpusim

#endif  // TESTS_GPUSIM_PTX_KERNEL_H_
