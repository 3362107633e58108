// What a launch did that predicts its speed.

#ifndef TESTS_GPUSIM_MACHINE_COUNTS_H_
#define TESTS_GPUSIM_MACHINE_COUNTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tests/gpusim/machine/lanes.h"
#include "tests/gpusim/ptx/kernel.h"

namespace gpusim {

struct Traffic {
  uint64_t sectors = 0;  // Of 32 bytes, fetched anew by each instruction of each warp.
  uint64_t bytes = 0;

  void Add(const PerLane<uint64_t>& addresses, uint32_t lanes, int size);
  void AddRange(uint64_t address, uint64_t size);
};

struct Counts {
  std::vector<uint64_t> executions;  // By warps, of each instruction.
  std::vector<uint64_t> conflicts;   // The passes over the banks that each needed beyond the least.
  uint64_t multiply_adds = 0;        // On tensor cores.
  Traffic loads;
  Traffic stores;

  // The members of a JSON object.
  std::string Describe(const Kernel& kernel) const;
};

int BankConflicts(const PerLane<uint64_t>& addresses, uint32_t lanes, int size);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_COUNTS_H_
