// A warp: its registers, where its lanes are, and its asynchronous work.

#ifndef TESTS_GPUSIM_MACHINE_WARP_H_
#define TESTS_GPUSIM_MACHINE_WARP_H_

#include <cstdint>
#include <type_traits>
#include <vector>

#include "tests/gpusim/machine/lanes.h"
#include "tests/gpusim/machine/shared_memory.h"
#include "tests/gpusim/ptx/kernel.h"

namespace gpusim {

struct Block;

// How a register holds a value of each type.
template <typename Value>
using Held = std::conditional_t<(sizeof(Value) < 4), uint32_t, Value>;

// A cp.async that has not been waited for.
struct Copy {
  Piece piece;
  int lane;
  uint32_t group;
  int line;
};

// A bulk store that has not been waited for.
struct BulkStore {
  struct Part {
    uint32_t shared;
    uint32_t bytes;  // Fewer than a cell's at the tensor's edge.
    uint64_t global;
  };

  std::vector<Part> parts;
  int lane;
  uint32_t group;
  int line;
};

// A warp's part in a wgmma that has not been waited for.
struct Product {
  uint64_t number;  // Among its warpgroup's.
  uint32_t group;
  const Instruction* instruction;
  std::vector<uint32_t> cells;  // Of A.
};

// All of a warp that starts afresh with each block.
struct WarpState {
  // Lanes at one instruction.
  struct Path {
    int position;
    uint32_t lanes;
    bool stalled = false;
  };
  enum class AtBarrier : uint8_t { kNo, kWaiting, kReleased };

  std::vector<Path> paths;
  uint32_t live = 0;
  AtBarrier at_barrier = AtBarrier::kNo;
  int barrier_votes = 0;
  int barrier_voters = 0;
  int most_registers = 0;  // Of each thread, as setmaxnreg has left them.
  int cluster_arrivals = 0;
  bool fenced_initialization = false;  // Since its last.
  uint64_t clock = 0;

  std::vector<Copy> copies;
  PerLane<uint32_t> copy_groups = {};  // Committed so far.
  std::vector<BulkStore> bulk_stores;
  PerLane<uint32_t> bulk_groups = {};
  std::vector<Product> products;
  uint32_t product_groups = 0;
  uint64_t products_issued = 0;
  bool products_fenced = false;
};

struct Warp : WarpState {
  struct alignas(64) Slot {
    PerLane<uint32_t> lanes;
  };

  // Runs for a while. Returns whether any instruction completed.
  bool Run(int branches);

  template <typename Value>
  Held<Value>* Lanes(Operand operand) {
    return reinterpret_cast<Held<Value>*>(&registers[operand.slot]);
  }
  uint64_t Read(Operand operand, int lane) {
    return operand.wide() ? Lanes<uint64_t>(operand)[lane] : Lanes<uint32_t>(operand)[lane];
  }
  void Write(Operand operand, int lane, uint64_t value) {
    if (operand.wide()) {
      Lanes<uint64_t>(operand)[lane] = value;
    } else {
      Lanes<uint32_t>(operand)[lane] = value;
    }
  }

  // Sets the active lanes of a register that is as wide as the values.
  template <typename Value>
  void Commit(Operand operand, const PerLane<Value>& values) {
    Value* lanes = Lanes<Value>(operand);
    if (active == kAllLanes) {
      __builtin_memcpy(lanes, values.data(), sizeof(values));
    } else {
      Blend(lanes, values.data(), sizeof(Value));
    }
  }

  // The same as Read and Commit, for all lanes of a register of any width.
  PerLane<uint64_t> ReadAll(Operand operand);
  void WriteAll(Operand operand, const PerLane<uint64_t>& values);

  // Lanes that have exited count as being among all the others.
  Actor ActorOf(uint32_t lanes) const { return {index, lanes == live ? kAllLanes : lanes}; }

  // The lanes in which a predicate holds.
  uint32_t Where(Operand predicate);

  // The value that the active lanes must agree on.
  uint64_t Uniform(Operand operand);
  void RequireAllLanes() const;

  Block* block = nullptr;
  int number = 0;  // In its block,
  int index = 0;   // and in its cluster.
  std::vector<Slot> registers;
  std::vector<uint8_t> local;  // Lane after lane.
  uint32_t carries = 0;

  // For each slot, one more than the number of the last wgmma that writes it, or reads it as A.
  std::vector<uint64_t> holders;

  // Of the instruction being run. A handler that stalls is called again later.
  int position = 0;
  uint32_t active = 0;
  bool stalled = false;

 private:
  void Blend(void* lanes, const void* values, int bytes) const;
  bool Follow(Path path, int limit);
  bool Converged(const Instruction& instruction, uint32_t lanes);
  void Branch(const Instruction& instruction, uint32_t lanes);
  void Exit(uint32_t lanes);
  void Place(Path path);
  void CheckHeldRegisters(const Instruction& instruction);
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_WARP_H_
