// A block's mbarriers, and the asynchronous copies that they track.

#ifndef TESTS_GPUSIM_MACHINE_MBARRIERS_H_
#define TESTS_GPUSIM_MACHINE_MBARRIERS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "tests/gpusim/machine/ordering.h"
#include "tests/gpusim/machine/shared_memory.h"

namespace gpusim {

struct Mbarrier {
  int number = 0;
  int64_t count = 0;  // Zero once it is invalidated.
  int64_t arrivals_pending = 0;
  int64_t bytes_pending = 0;
  uint64_t phase = 0;   // How many are complete.
  Knowledge gathering;  // By this phase.
  Knowledge completed;

  // Adds to what is pending, and completes the phase if nothing is.
  void Change(int64_t arrivals, int64_t bytes);
};

// Copies that tell an mbarrier when they have landed.
struct Transfer {
  Mbarrier* barrier;
  std::vector<Piece> pieces;
  int64_t arrivals = 0;
  int64_t bytes = 0;
  int line = 0;
  Use use = Use::kCopy;
};

class Mbarriers {
 public:
  Mbarriers(Ordering& ordering, SharedMemory& shared, int rank)
      : ordering_(ordering), shared_(shared), rank_(rank) {}

  void Reset();
  void Initialize(uint32_t address, Actor actor, int64_t count);
  Mbarrier& At(uint32_t address, Actor actor);

  void Start(Transfer transfer) { transfers_.push_back(std::move(transfer)); }
  const std::deque<Transfer>& transfers() const { return transfers_; }

  // Lands one of the transfers, which `choice` picks. Returns false if there is none.
  bool Land(uint64_t choice);

 private:
  Ordering& ordering_;
  SharedMemory& shared_;
  int rank_;  // Of the block, in its cluster.
  std::map<uint32_t, Mbarrier> barriers_;
  std::deque<Transfer> transfers_;
};

}  // namespace gpusim

#endif  // TESTS_GPUSIM_MACHINE_MBARRIERS_H_
