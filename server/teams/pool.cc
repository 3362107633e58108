#include "server/teams/pool.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_format.h"
#include "server/teams/leases.h"

namespace tilepool {
namespace {

constexpr std::chrono::seconds kLongestSlice(30);

}  // namespace

Pool::Pool(std::vector<std::unique_ptr<PooledDevice>> devices,
           const std::optional<std::vector<TeamSettings>>& teams)
    : devices_(std::move(devices)) {
  SetTeams(teams.value_or(std::vector<TeamSettings>{{.name = "default"}}));
  if (!teams) open_team_ = &every_team_.begin()->second;
}

void Pool::SetTeams(const std::vector<TeamSettings>& teams) {
  const Allotment::Reclaim reclaim = [this](Allotment& allotment, int64_t bytes) {
    return ReclaimMemory(this->teams(), allotment, bytes, Session::Clock::now());
  };
  std::vector<Team*> current;
  std::vector<std::pair<TokenHash, Team*>> tokens;
  for (const TeamSettings& settings : teams) {
    Team& team =
        every_team_.try_emplace(settings.name, settings.name, devices_, reclaim).first->second;
    team.Configure(settings, std::ssize(teams));
    current.push_back(&team);
    for (const TokenHash& token : settings.tokens) tokens.emplace_back(token, &team);
  }
  {
    const MutexLock lock(mutex_);
    teams_ = current;
    tokens_ = std::move(tokens);
  }
  for (auto& [name, team] : every_team_) {
    if (std::ranges::count(current, &team) == 0) team.Retire();
  }
}

std::vector<Team*> Pool::teams() const {
  const MutexLock lock(mutex_);
  return teams_;
}

Team* Pool::TeamOf(const TokenHash& token) const {
  const MutexLock lock(mutex_);
  Team* found = nullptr;
  for (const auto& [known, team] : tokens_) {
    if (AreSame(known, token)) found = team;
  }
  return found;
}

absl::Status Pool::CheckHealth() const {
  bool any_runs = false;
  for (const std::unique_ptr<PooledDevice>& device : devices_) {
    if (device->scheduler().slice_age() > kLongestSlice) {
      return absl::UnavailableError(absl::StrFormat("%s has been in one slice for over %d s",
                                                    device->name(), kLongestSlice.count()));
    }
    any_runs |= std::ranges::count(device->device().disabled_leaves(), Leaf::kFma) == 0;
  }
  return any_runs ? absl::OkStatus() : absl::UnavailableError("no device passed its self-test");
}

}  // namespace tilepool
