// Runs a launch, one cluster after another. The blocks of a cluster run together.

#ifndef TESTS_GPUSIM_MACHINE_CLUSTER_H_
#define TESTS_GPUSIM_MACHINE_CLUSTER_H_

#include <cstdint>
#include <deque>

#include "tests/gpusim/machine/block.h"
#include "tests/gpusim/machine/counts.h"
#include "tests/gpusim/machine/ordering.h"

namespace gpusim {

// Throws the first finding, with the place and the thread added to its message.
void RunLaunch(Launch& launch);

// An address in another block's shared memory has one more than that block's rank from this bit on.
inline constexpr int kRankShift = 24;

struct Cluster {
  explicit Cluster(Launch& launch);

  // Runs the blocks from number `first` of the grid on.
  void Run(uint64_t first);

  // The block of that rank, which must not have exited.
  Block& Member(uint64_t rank, int lane);

  // At barrier.cluster. Await returns whether the warp may go on.
  void Arrive(Warp& warp, bool releases);
  bool Await(Warp& warp);

  uint64_t Random();

  Launch& launch;
  Counts counts;
  Ordering ordering;
  std::deque<Block> blocks;

 private:
  void Schedule();
  bool LandOne();
  [[noreturn]] void FailDeadlock();

  Knowledge gathered_;  // By the barrier.
  Warp* running_ = nullptr;
  uint64_t random_;
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_CLUSTER_H_
