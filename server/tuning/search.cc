#include "server/tuning/search.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/schedule/neighbours.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Statements that take less of the plan's estimated time cannot be timed through the rest.
constexpr double kLeastShareToTune = 0.02;

struct Twins {
  std::vector<int> statements;
  double cost = 0;
  std::vector<Cuts> tried;
};

std::vector<Twins> FindTwins(const Device& device, const Plan& plan) {
  std::vector<Twins> groups;
  absl::flat_hash_map<std::string, size_t> positions;
  for (const auto& [statement, number] : plan.free_kernels) {
    const ScheduledKernel& kernel = plan.kernels[number];
    if (kernel.launcher().tiles() == 0) continue;
    const auto [position, is_new] = positions.try_emplace(
        absl::StrCat(kernel.launcher().partitioning().ToString(), device.SourceOf(plan, kernel)),
        groups.size());
    if (is_new) groups.emplace_back();
    groups[position->second].statements.push_back(statement);
    groups[position->second].cost += kernel.schedule().cost;
  }
  double whole = 0;
  for (const ScheduledKernel& kernel : plan.kernels) whole += kernel.schedule().cost;
  std::erase_if(groups, [&](const Twins& twins) { return twins.cost < kLeastShareToTune * whole; });
  std::ranges::stable_sort(groups, std::greater(), &Twins::cost);
  return groups;
}

// Says whether one of the neighbours that are yet untried won.
absl::StatusOr<bool> Move(const Device& device, const Candidate& best, Twins& twins,
                          Challenge challenge) {
  const Plan& plan = best.program->plan();
  const ScheduledKernel& kernel = plan.kernels[plan.free_kernels.at(twins.statements[0])];
  twins.tried.push_back(kernel.launcher().partitioning().cuts());
  for (const Cuts& cuts : NeighboursOf(kernel.schedule(), device.target())) {
    if (std::ranges::count(twins.tried, cuts) > 0) continue;
    twins.tried.push_back(cuts);
    Tuning tuning = best.tuning;
    for (const int statement : twins.statements) tuning[statement] = cuts;
    ASSIGN_OR_RETURN(const bool has_won, challenge(std::move(tuning)));
    if (has_won) return true;
  }
  return false;
}

}  // namespace

absl::Status Climb(const Device& device, const Candidate& best, Challenge challenge) {
  std::vector<Twins> groups = FindTwins(device, best.program->plan());
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (Twins& twins : groups) {
      ASSIGN_OR_RETURN(const bool has_won, Move(device, best, twins, challenge));
      has_moved |= has_won;
    }
  }
  return absl::OkStatus();
}

}  // namespace tilepool
