#include "server/tuning/search.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/schedule/neighbours.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Kernels that take less of the plan's estimated time cannot be timed through the rest.
constexpr double kLeastShareToTune = 0.02;

// The kernels that have one tuning key.
struct Twins {
  std::string key;
  double cost = 0;
  std::vector<Cuts> tried;
};

std::vector<Twins> FindTwins(const Plan& plan) {
  std::vector<Twins> groups;
  absl::flat_hash_map<std::string_view, size_t> positions;
  for (const Dispatch& dispatch : plan.dispatches) {
    const ScheduledKernel& kernel = plan.KernelOf(dispatch);
    if (!dispatch.computes() || kernel.tuning_key.empty() || kernel.launcher().tiles() == 0)
      continue;
    const auto [position, is_new] = positions.try_emplace(kernel.tuning_key, groups.size());
    if (is_new) groups.push_back({.key = kernel.tuning_key});
    groups[position->second].cost += static_cast<double>(dispatch.runs()) * kernel.schedule().cost;
  }
  std::erase_if(groups,
                [&](const Twins& twins) { return twins.cost < kLeastShareToTune * plan.cost; });
  std::ranges::stable_sort(groups, std::greater(), &Twins::cost);
  return groups;
}

// Says whether one of the neighbours that are yet untried won.
absl::StatusOr<bool> Move(const Device& device, const Candidate& best, Twins& twins,
                          Challenge challenge) {
  // Another request may have made an axis dynamic meanwhile, and so changed the kernels.
  const std::vector<ScheduledKernel>& kernels = best.program->plan().kernels;
  const auto found = std::ranges::find(kernels, twins.key, &ScheduledKernel::tuning_key);
  if (found == kernels.end()) return false;
  const ScheduledKernel& kernel = *found;
  twins.tried.push_back(kernel.launcher().partitioning().cuts());
  for (const Cuts& cuts : NeighboursOf(kernel.schedule(), device.target())) {
    if (std::ranges::count(twins.tried, cuts) > 0) continue;
    twins.tried.push_back(cuts);
    Tuning tuning = best.tuning;
    tuning[twins.key] = cuts;
    ASSIGN_OR_RETURN(const bool has_won, challenge(std::move(tuning)));
    if (has_won) return true;
  }
  return false;
}

}  // namespace

absl::Status Climb(const Device& device, const Candidate& best, Challenge challenge) {
  std::vector<Twins> groups = FindTwins(best.program->plan());
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (Twins& twins : groups) {
      ASSIGN_OR_RETURN(const bool has_won, Move(device, best, twins, challenge));
      has_moved |= has_won;
    }
  }
  return absl::OkStatus();
}

}  // namespace tilepool
