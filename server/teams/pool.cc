#include "server/teams/pool.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_format.h"
#include "server/teams/reclaiming.h"
#include "server/tensors/saving.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

constexpr std::chrono::seconds kLongestSlice(30);

bool SaveTeam(Team& team, StillWanted still_wanted) {
  const absl::Status status = SaveAll(team.names(), team.storage_locks(), still_wanted);
  if (!status.ok())
    spdlog::error("the writes of team {} are not saved: {}", team.name(), status.message());
  return status.ok();
}

}  // namespace

Pool::Pool(std::vector<std::unique_ptr<PooledDevice>> devices,
           const std::optional<std::vector<TeamSettings>>& teams, std::unique_ptr<DataDir> data_dir)
    : devices_(std::move(devices)), data_dir_(std::move(data_dir)) {
  SetTeams(teams.value_or(std::vector<TeamSettings>{{.name = "default"}}));
  if (!teams) open_team_ = &every_team_.begin()->second;
}

void Pool::SetTeams(const std::vector<TeamSettings>& teams) {
  const Allotment::Reclaim reclaim = [this](Allotment& allotment, int64_t bytes,
                                            Allotment::Need need) {
    return ReclaimMemory(teams_ever(), allotment, bytes, need, Session::Clock::now());
  };
  std::vector<Team*> current;
  std::vector<std::pair<TokenHash, Team*>> tokens;
  for (const TeamSettings& settings : teams) {
    Team& team =
        every_team_.try_emplace(settings.name, settings.name, devices_, reclaim, data_dir_.get())
            .first->second;
    team.Configure(settings, std::ssize(teams));
    current.push_back(&team);
    for (const TokenHash& token : settings.tokens) tokens.emplace_back(token, &team);
  }
  {
    const MutexLock lock(mutex_);
    teams_ = current;
    teams_ever_.clear();
    for (auto& [name, team] : every_team_) teams_ever_.push_back(&team);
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

std::vector<Team*> Pool::teams_ever() const {
  const MutexLock lock(mutex_);
  return teams_ever_;
}

void Pool::PutAwayRetiredTeams() const {
  const std::vector<Team*> current = teams();
  for (Team* team : teams_ever()) {
    if (std::ranges::count(current, team) > 0) continue;
    SaveTeam(*team, absl::OkStatus);
    for (const Names::Named& named : team->names().Known()) named->Unload();
  }
}

bool Pool::SaveAll(StillWanted still_wanted) const {
  bool all_saved = true;
  for (Team* team : teams_ever()) all_saved &= SaveTeam(*team, still_wanted);
  return all_saved;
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
    any_runs |= device->device().state() != Device::State::kDown &&
                std::ranges::count(device->device().disabled_leaves(), Leaf::kFma) == 0;
  }
  return any_runs ? absl::OkStatus()
                  : absl::UnavailableError("no device is up and has passed its self-test");
}

}  // namespace tilepool
