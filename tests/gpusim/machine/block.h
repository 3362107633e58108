// A thread block: its warps, its shared memory and its barriers.

#ifndef TESTS_GPUSIM_MACHINE_BLOCK_H_
#define TESTS_GPUSIM_MACHINE_BLOCK_H_

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "tests/gpusim/machine/counts.h"
#include "tests/gpusim/machine/fragments.h"
#include "tests/gpusim/machine/global_memory.h"
#include "tests/gpusim/machine/mbarriers.h"
#include "tests/gpusim/machine/ordering.h"
#include "tests/gpusim/machine/shared_memory.h"
#include "tests/gpusim/machine/warp.h"
#include "tests/gpusim/ptx/kernel.h"

namespace gpusim {

struct Cluster;

using Extents = std::array<uint32_t, 3>;

inline uint64_t Volume(const Extents& extents) {
  return uint64_t{extents[0]} * extents[1] * extents[2];
}

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  int device = 0;
  Extents grid = {};
  Extents block = {};
  uint32_t shared_bytes = 0;
  std::vector<uint8_t> parameters;
  int registers = 0;          // That each thread starts with.
  uint32_t first_serial = 0;  // That of the first block to start.
  bool starts_early = false;  // Whether it may start before the launch ahead of it has ended.
  bool is_made_to_fault = false;
  bool is_made_to_hang = false;
};

// What the four warps of a wgmma have in common.
struct JointProduct {
  std::vector<RightPanel> right;
  std::vector<uint32_t> cells;  // Of B, until a warp has waited.
  uint64_t descriptor = 0;
  int issued = 0;
  int awaited = 0;
  Stamp finished = {};
};

struct Warpgroup {
  std::deque<JointProduct> products;
  uint64_t first_number = 0;
};

struct Block {
  Block(Cluster& cluster, int rank);

  const Kernel& kernel() const { return *launch.kernel; }

  // Becomes block `number` of the grid.
  void Start(uint64_t number);
  bool has_exited() const { return live_warps_ == 0; }
  void CheckNothingIsPending() const;

  // At a named barrier. With zero `threads`, it expects all the warps that have not exited.
  void Arrive(Warp& warp, uint64_t number, uint64_t threads, bool wait, uint32_t votes);
  void Retire();

  // The allocation that holds a range, which the device must be able to reach.
  const Allocation& Global(uint64_t address, uint64_t bytes, int lane);

  Cluster& cluster;
  const int rank;  // In the cluster.
  Launch& launch;
  const bool counting;
  Counts& counts;
  Ordering& ordering;
  SharedMemory& shared;
  Mbarriers mbarriers;
  std::vector<Warp> warps;
  std::vector<Warpgroup> warpgroups;
  Extents coordinates = {};
  uint32_t serial = 0;               // Among all the blocks that have ever started, from 1.
  int spare_registers = 0;           // That warps have given up, for each of their threads.
  bool follows_earlier_grid = true;  // Whether that is known to have ended.

 private:
  struct Barrier {
    int expected = 0;  // Warps, or zero for all.
    int arrived = 0;
    uint32_t waiting = 0;
    int votes = 0;
    int voters = 0;
    Knowledge knowledge;
  };

  uint32_t SpecialValue(const Kernel::SpecialRegister& special, int thread) const;
  void Complete(Barrier& barrier);

  std::array<Barrier, 16> barriers_;
  std::vector<std::shared_ptr<Allocation>> recent_;
  int live_warps_ = 0;
  bool has_run_ = false;
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_BLOCK_H_
