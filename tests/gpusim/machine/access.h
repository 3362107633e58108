// A warp's checked accesses to memory, in any state space.

#ifndef TESTS_GPUSIM_MACHINE_ACCESS_H_
#define TESTS_GPUSIM_MACHINE_ACCESS_H_

#include <cstdint>

#include "tests/gpusim/machine/global_memory.h"
#include "tests/gpusim/machine/lanes.h"
#include "tests/gpusim/machine/shared_memory.h"
#include "tests/gpusim/machine/warp.h"

namespace gpusim {

// Where a state space lies among generic addresses.
inline constexpr int kWindowShift = 40;
inline uint64_t WindowOf(Space space) {
  return space <= Space::kGlobal ? 0 : (16 + static_cast<uint64_t>(space)) << kWindowShift;
}
Space SpaceOf(uint64_t generic_address);

using Payload = PerLane<std::array<uint8_t, kCellBytes>>;
using Pointers = PerLane<uint8_t*>;

// Of the operand `index`, which is the instruction's address number `which`.
PerLane<uint64_t> AddressesOf(Warp& warp, const Instruction& instruction, int index, int which = 0);

// Checks, records and counts an access of each active lane, and says where its data is. Writes to
// shared memory may give their `values`, to be excused if they are what is already there.
Pointers Access(Warp& warp, Space space, const PerLane<uint64_t>& addresses, int bytes, Use use,
                const Payload* values = nullptr);

// One lane's access to global memory, of any alignment. It is not counted.
uint8_t* AccessGlobal(Block& block, uint64_t address, uint64_t bytes, Use use, int lane);

void RequireAligned(uint64_t address, uint64_t alignment, int lane);

// The block's shared memory, with accesses put down to the warp's instruction.
SharedMemory& SharedFor(Warp& warp);
void CountConflicts(Warp& warp, const PerLane<uint64_t>& addresses, uint32_t lanes, int bytes);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_ACCESS_H_
