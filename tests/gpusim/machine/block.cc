#include "tests/gpusim/machine/block.h"

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <utility>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/machine/cluster.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

Extents Unflatten(uint64_t index, const Extents& extents) {
  return {static_cast<uint32_t>(index % extents[0]),
          static_cast<uint32_t>(index / extents[0] % extents[1]),
          static_cast<uint32_t>(index / extents[0] / extents[1])};
}

// Its history is many small arrays, which are worth keeping from launch to launch.
SharedMemory& ThisThreadsSharedMemory(int rank) {
  thread_local std::array<SharedMemory, kMostClusterBlocks> shared;
  return shared[rank];
}

}  // namespace

Block::Block(Cluster& cluster, int rank)
    : cluster(cluster),
      rank(rank),
      launch(cluster.launch),
      counting(!GetSettings().counts_file.empty()),
      counts(cluster.counts),
      ordering(cluster.ordering),
      shared(ThisThreadsSharedMemory(rank)),
      mbarriers(ordering, shared, rank),
      warps(RoundUp(Volume(launch.block), kLanes) / kLanes) {
  Warp::Slot poison;
  poison.lanes.fill(kPoison * 0x01010101U);
  for (Warp& warp : warps) {
    warp.block = this;
    warp.number = &warp - warps.data();
    warp.index = rank * warps.size() + warp.number;
    warp.registers.assign(kernel().slots, poison);
    warp.active = kAllLanes;
    for (const Kernel::Constant& constant : kernel().constants) {
      PerLane<uint64_t> values;
      values.fill(constant.value +
                  (constant.in_dynamic_shared ? kernel().dynamic_shared_start() : 0));
      warp.WriteAll(constant.operand, values);
    }
  }
}

uint32_t Block::SpecialValue(const Kernel::SpecialRegister& special, int thread) const {
  const uint32_t own = 1U << thread % kLanes;
  switch (special.which) {
    case Special::kThread:
      return Unflatten(thread, launch.block)[special.axis];
    case Special::kBlockSize:
      return launch.block[special.axis];
    case Special::kBlock:
      return coordinates[special.axis];
    case Special::kGridSize:
      return launch.grid[special.axis];
    case Special::kLane:
      return thread % kLanes;
    case Special::kWarp:
      return thread / kLanes;
    case Special::kLanesEqual:
      return own;
    case Special::kLanesBelow:
      return own - 1;
    case Special::kLanesUpTo:
      return own | (own - 1);
    case Special::kLanesAbove:
      return ~(own | (own - 1));
    case Special::kLanesFrom:
      return ~(own - 1);
    case Special::kClusterRank:
      return rank;
    default:
      return launch.shared_bytes;
  }
}

void Block::Start(uint64_t number) {
  const bool first = !std::exchange(has_run_, true);
  coordinates = Unflatten(number, launch.grid);
  follows_earlier_grid = !launch.starts_early;
  shared.Reset(ordering, launch.shared_bytes ? kernel().dynamic_shared_start() + launch.shared_bytes
                                             : kSharedStart + kernel().static_shared_bytes);
  mbarriers.Reset();
  barriers_ = {};
  spare_registers = 0;
  static std::atomic<uint32_t> blocks_started = 0;
  serial = ++blocks_started;
  if (launch.first_serial == 0) launch.first_serial = serial;
  warpgroups.clear();
  live_warps_ = warps.size();
  for (Warp& warp : warps) {
    static_cast<WarpState&>(warp) = {};
    const int threads = std::min<int>(kLanes, Volume(launch.block) - warp.number * kLanes);
    warp.live = kAllLanes >> (kLanes - threads);
    warp.paths.push_back({0, warp.live});
    warp.most_registers = launch.registers;
    warp.holders.clear();
    warp.local.assign(kLanes * RoundUp(kernel().local_bytes, 16), kPoison);
    for (const Kernel::SpecialRegister& special : kernel().specials) {
      if (!first && special.which != Special::kBlock) continue;
      for (int lane = 0; lane < kLanes; ++lane) {
        warp.Write(special.operand, lane, SpecialValue(special, warp.number * kLanes + lane));
      }
    }
  }
}

// Another block may get the shared memory as soon as this one has exited.
void Block::CheckNothingIsPending() const {
  const auto fail = [](int line) {
    Fail(kUndefined, "race: the block exits with no wait for the operation at PTX line %d", line);
  };
  for (const Transfer& transfer : mbarriers.transfers()) {
    if (transfer.bytes > 0) fail(transfer.line);
  }
  for (const Warp& warp : warps) {
    if (!warp.bulk_stores.empty()) fail(warp.bulk_stores.front().line);
    if (!warp.products.empty()) fail(warp.products.front().instruction->line);
  }
}

void Block::Arrive(Warp& warp, uint64_t number, uint64_t threads, bool wait, uint32_t votes) {
  if (number >= barriers_.size() || threads % kLanes != 0 || threads > warps.size() * kLanes) {
    Fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no barrier %" PRIu64 " of %" PRIu64 " threads",
         number, threads);
  }
  Barrier& barrier = barriers_[number];
  const int expected = threads / kLanes;
  if (barrier.arrived++ > 0 && barrier.expected != expected) {
    Fail(kUndefined, "warps disagree on the count of barrier %" PRIu64, number);
  }
  barrier.expected = expected;
  barrier.votes += std::popcount(votes);
  barrier.voters += std::popcount(warp.active);
  if (wait) barrier.waiting |= 1U << warp.number;
  ordering.Release({warp.index, warp.active}, barrier.knowledge);
  Complete(barrier);
}

void Block::Retire() {
  --live_warps_;
  for (Barrier& barrier : barriers_) {
    if (barrier.arrived > 0) Complete(barrier);
  }
}

void Block::Complete(Barrier& barrier) {
  if (barrier.arrived < (barrier.expected ? barrier.expected : live_warps_)) return;
  for (const int index : Each(barrier.waiting)) {
    ordering.Acquire({warps[index].index, kAllLanes}, barrier.knowledge);
    warps[index].at_barrier = Warp::AtBarrier::kReleased;
    warps[index].barrier_votes = barrier.votes;
    warps[index].barrier_voters = barrier.voters;
  }
  const int everyone = barrier.expected ? warps.size() : live_warps_;
  if (std::popcount(barrier.waiting) == everyone && cluster.blocks.size() == 1) ordering.Settle();
  barrier.knowledge.clear();
  barrier = {.knowledge = std::move(barrier.knowledge)};
}

const Allocation& Block::Global(uint64_t address, uint64_t bytes, int lane) {
  if (!follows_earlier_grid)
    Fail(lane, kUndefined, "race: uses global memory with no griddepcontrol.wait");
  for (const std::shared_ptr<Allocation>& allocation : recent_) {
    if (allocation->Holds(address, bytes)) return *allocation;
  }
  const Allocation& found =
      *recent_.emplace_back(GlobalMemory::Get().Require(address, bytes, lane));
  if (found.device() != kHost && found.device() != launch.device) {
    Fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "memory at %#" PRIx64 " belongs to device %d", address,
         found.device());
  }
  return found;
}

}  // namespace gpusim
