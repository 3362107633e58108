#include "tests/gpusim/machine/cluster.h"

#include <algorithm>
#include <cinttypes>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "tests/gpusim/finding.h"
#include "tests/gpusim/settings.h"

namespace gpusim {
namespace {

void AppendCounts(const Launch& launch, const Counts& counts) {
  const std::string& path = GetSettings().counts_file;
  const auto& [x, y, z] = launch.grid;
  const std::string line =
      R"({"entry": ")" + launch.kernel->name +
      Format(R"(", "grid": [%u, %u, %u], "block": [%u, %u, %u], "shared_bytes": %u, )", x, y, z,
             launch.block[0], launch.block[1], launch.block[2], launch.shared_bytes) +
      counts.Describe(*launch.kernel) + "}";
  AppendLine(path, line);
}

}  // namespace

void RunLaunch(Launch& launch) {
  Cluster cluster(launch);
  const uint64_t count = Volume(launch.grid) / cluster.blocks.size();
  uint64_t stride = cluster.Random() % count + 1;
  while (std::gcd(stride, count) != 1) ++stride;
  uint64_t index = cluster.Random() % count;
  for (uint64_t i = 0; i < count; ++i, index = (index + stride) % count) {
    cluster.Run(index * cluster.blocks.size());
  }
  if (cluster.blocks.front().counting) AppendCounts(launch, cluster.counts);
}

Cluster::Cluster(Launch& launch) : launch(launch), random_(GetSettings().seed) {
  counts.executions.resize(launch.kernel->instructions.size());
  counts.conflicts.resize(launch.kernel->instructions.size());
  for (int rank = 0; rank < launch.kernel->cluster_blocks; ++rank) blocks.emplace_back(*this, rank);
}

// SplitMix64.
uint64_t Cluster::Random() {
  uint64_t bits = random_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

void Cluster::Run(uint64_t first) {
  ordering.Reset(blocks.size() * blocks.front().warps.size());
  gathered_.clear();
  for (Block& block : blocks) block.Start(first + block.rank);
  try {
    Schedule();
  } catch (Finding& finding) {
    const Instruction& instruction = launch.kernel->instructions[running_->position];
    const int lane = finding.lane >= 0 ? finding.lane : FirstLane(running_->active) % kLanes;
    const auto& [x, y, z] = running_->block->coordinates;
    finding.message +=
        Format(" [%s, PTX line %d, %s, block (%u, %u, %u), thread %d]", launch.kernel->name.c_str(),
               instruction.line, std::string(instruction.opcode).c_str(), x, y, z,
               running_->number * kLanes + lane);
    throw;
  }
}

// A warp runs far ahead of the others, and copies land only when no warp can go on.
void Cluster::Schedule() {
  constexpr int kBranchesPerTurn = 4096;
  std::vector<Warp*> order;
  for (Block& block : blocks) {
    for (Warp& warp : block.warps) order.push_back(&warp);
  }
  while (!std::ranges::all_of(blocks, &Block::has_exited)) {
    bool progress = false;
    for (size_t i = 0; i < order.size(); ++i) {
      std::swap(order[i], order[i + Random() % (order.size() - i)]);
      if (order[i]->live == 0) continue;
      running_ = order[i];
      progress |= running_->Run(kBranchesPerTurn);
      if (running_->block->has_exited()) running_->block->CheckNothingIsPending();
    }
    if (!progress && !LandOne()) FailDeadlock();
  }
}

bool Cluster::LandOne() {
  const uint64_t choice = Random();
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[((choice >> 32) + i) % blocks.size()].mbarriers.Land(choice)) return true;
  }
  return false;
}

void Cluster::FailDeadlock() {
  std::string places;
  for (Block& block : blocks) {
    for (Warp& warp : block.warps) {
      for (const Warp::Path& path : warp.paths) {
        places += Format("; warp %d (lanes %#x) at PTX line %d", warp.index, path.lanes,
                         launch.kernel->instructions[path.position].line);
        running_ = &warp;
        warp.position = path.position;
        warp.active = path.lanes;
      }
    }
  }
  throw Finding{CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: every thread waits" + places};
}

Block& Cluster::Member(uint64_t rank, int lane) {
  if (rank >= blocks.size())
    Fail(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "the cluster has no block %" PRIu64, rank);
  if (blocks[rank].has_exited())
    Fail(lane, kUndefined, "race: uses the shared memory of a block that has exited");
  return blocks[rank];
}

void Cluster::Arrive(Warp& warp, bool releases) {
  ++warp.cluster_arrivals;
  if (releases) ordering.Release({warp.index, warp.active}, gathered_);
}

bool Cluster::Await(Warp& warp) {
  for (const Block& block : blocks) {
    for (const Warp& other : block.warps) {
      if (other.live != 0 && other.cluster_arrivals < warp.cluster_arrivals) return false;
    }
  }
  ordering.Acquire({warp.index, kAllLanes}, gathered_);
  return true;
}

}  // namespace gpusim
