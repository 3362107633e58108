#include "tests/gpusim/machine/block.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <string>
#include <utility>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

uint64_t Volume(const Extents& extents) { return uint64_t{extents[0]} * extents[1] * extents[2]; }

Extents Unflatten(uint64_t index, const Extents& extents) {
  return {static_cast<uint32_t>(index % extents[0]),
          static_cast<uint32_t>(index / extents[0] % extents[1]),
          static_cast<uint32_t>(index / extents[0] / extents[1])};
}

// Its history is many small arrays, which are worth keeping from launch to launch.
SharedMemory& ThisThreadsSharedMemory() {
  thread_local SharedMemory shared;
  return shared;
}

void AppendCounts(const Launch& launch, const Counts& counts) {
  const std::string& path = GetSettings().counts_file;
  const auto& [x, y, z] = launch.grid;
  const std::string line =
      R"({"entry": ")" + launch.kernel->name +
      Format(R"(", "grid": [%u, %u, %u], "block": [%u, %u, %u], "shared_bytes": %u, )", x, y, z,
             launch.block[0], launch.block[1], launch.block[2], launch.shared_bytes) +
      counts.Describe(*launch.kernel) + "}\n";
  std::FILE* file = std::fopen(path.c_str(), "ae");
  if (!file) Fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot append to %s", path.c_str());
  std::setvbuf(file, nullptr, _IONBF, 0);  // One write, so that lines never mix.
  std::fwrite(line.data(), 1, line.size(), file);
  std::fclose(file);
}

}  // namespace

void RunLaunch(Launch& launch) {
  Block block(launch);
  const uint64_t count = Volume(launch.grid);
  uint64_t stride = block.Random() % count + 1;
  while (std::gcd(stride, count) != 1) ++stride;
  uint64_t index = block.Random() % count;
  for (uint64_t i = 0; i < count; ++i, index = (index + stride) % count) {
    block.Run(Unflatten(index, launch.grid));
  }
  if (block.counting) AppendCounts(launch, block.counts);
}

Block::Block(Launch& launch)
    : launch(launch),
      counting(!GetSettings().counts_file.empty()),
      shared(ThisThreadsSharedMemory()),
      mbarriers(ordering, shared),
      warps(RoundUp(Volume(launch.block), kLanes) / kLanes),
      random_(GetSettings().seed) {
  counts.executions.resize(kernel().instructions.size());
  counts.conflicts.resize(kernel().instructions.size());
  Warp::Slot poison;
  poison.lanes.fill(kPoison * 0x01010101U);
  for (Warp& warp : warps) {
    warp.block = this;
    warp.index = &warp - warps.data();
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

// SplitMix64.
uint64_t Block::Random() {
  uint64_t bits = random_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

uint32_t Block::SpecialValue(const Kernel::SpecialRegister& special, int thread,
                             const Extents& coordinates) const {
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
    default:
      return launch.shared_bytes;
  }
}

void Block::Start(const Extents& coordinates) {
  const bool first = running_ == nullptr;
  ordering.Reset(warps.size());
  shared.Reset(ordering, launch.shared_bytes ? kernel().dynamic_shared_start() + launch.shared_bytes
                                             : kSharedStart + kernel().static_shared_bytes);
  mbarriers.Reset();
  barriers_ = {};
  warpgroups.clear();
  live_warps_ = warps.size();
  for (Warp& warp : warps) {
    static_cast<WarpState&>(warp) = {};
    const int threads = std::min<int>(kLanes, Volume(launch.block) - warp.index * kLanes);
    warp.live = kAllLanes >> (kLanes - threads);
    warp.paths.push_back({0, warp.live});
    warp.holders.clear();
    warp.local.assign(kLanes * RoundUp(kernel().local_bytes, 16), kPoison);
    for (const Kernel::SpecialRegister& special : kernel().specials) {
      if (!first && special.which != Special::kBlock) continue;
      for (int lane = 0; lane < kLanes; ++lane) {
        warp.Write(special.operand, lane,
                   SpecialValue(special, warp.index * kLanes + lane, coordinates));
      }
    }
  }
}

void Block::Run(const Extents& coordinates) {
  Start(coordinates);
  try {
    Schedule();
    CheckNothingIsPending();
  } catch (Finding& finding) {
    const Instruction& instruction = kernel().instructions[running_->position];
    const int lane = finding.lane >= 0 ? finding.lane : FirstLane(running_->active) % kLanes;
    finding.message +=
        Format(" [%s, PTX line %d, %s, block (%u, %u, %u), thread %d]", kernel().name.c_str(),
               instruction.line, std::string(instruction.opcode).c_str(), coordinates[0],
               coordinates[1], coordinates[2], running_->index * kLanes + lane);
    throw;
  }
}

// A warp runs far ahead of the others, and copies land only when no warp can go on.
void Block::Schedule() {
  constexpr int kBranchesPerTurn = 4096;
  std::vector<Warp*> order;
  order.reserve(warps.size());
  for (Warp& warp : warps) order.push_back(&warp);
  while (live_warps_ > 0) {
    bool progress = false;
    for (size_t i = 0; i < order.size(); ++i) {
      std::swap(order[i], order[i + Random() % (order.size() - i)]);
      if (order[i]->live == 0) continue;
      running_ = order[i];
      progress |= order[i]->Run(kBranchesPerTurn);
    }
    if (!progress && !mbarriers.Land(Random())) FailDeadlock();
  }
}

void Block::FailDeadlock() {
  std::string places;
  for (Warp& warp : warps) {
    for (const Warp::Path& path : warp.paths) {
      places += Format("; warp %d (lanes %#x) at PTX line %d", warp.index, path.lanes,
                       kernel().instructions[path.position].line);
      running_ = &warp;
      warp.position = path.position;
      warp.active = path.lanes;
    }
  }
  throw Finding{CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: every thread waits" + places};
}

// Another block may get the shared memory as soon as this one has exited.
void Block::CheckNothingIsPending() {
  const auto fail = [](int line) {
    Fail(kUndefined, "race: the block exits with no wait for the operation at PTX line %d", line);
  };
  for (const Transfer& transfer : mbarriers.transfers()) {
    if (transfer.bytes > 0) fail(transfer.line);
  }
  for (const Warp& warp : warps) {
    running_ = &warp;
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
  if (wait) barrier.waiting |= 1U << warp.index;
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
    ordering.Acquire(index, barrier.knowledge);
    warps[index].at_barrier = Warp::AtBarrier::kReleased;
    warps[index].barrier_votes = barrier.votes;
    warps[index].barrier_voters = barrier.voters;
  }
  const int everyone = barrier.expected ? warps.size() : live_warps_;
  if (std::popcount(barrier.waiting) == everyone) ordering.Settle();
  barrier.knowledge.clear();
  barrier = {.knowledge = std::move(barrier.knowledge)};
}

const Allocation& Block::Global(uint64_t address, uint64_t bytes, int lane) {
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
