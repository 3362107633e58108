// The devices, and the teams that share them.

#ifndef SERVER_TEAMS_POOL_H_
#define SERVER_TEAMS_POOL_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "server/resources/mutex.h"
#include "server/resources/pooled_device.h"
#include "server/teams/team.h"
#include "server/teams/team_settings.h"

namespace tilepool {

// Thread-safe. A team lives as long as the pool, even once it is retired.
class Pool {
 public:
  // There must be at least one device. With no `teams`, there is one that needs no token. With no
  // `data_dir`, nothing is stored.
  explicit Pool(std::vector<std::unique_ptr<PooledDevice>> devices,
                const std::optional<std::vector<TeamSettings>>& teams = std::nullopt,
                std::unique_ptr<DataDir> data_dir = nullptr);

  // A team is known by its name: those that stay keep all that they have, and the others are
  // retired. Calls to this must not overlap.
  void SetTeams(const std::vector<TeamSettings>& teams);

  [[nodiscard]] const std::vector<std::unique_ptr<PooledDevice>>& devices() const {
    return devices_;
  }
  [[nodiscard]] std::vector<Team*> teams() const;
  [[nodiscard]] std::vector<Team*> teams_ever() const;  // With those that are retired.

  // Both store what requests have written, in one step for each team, and log what they cannot. The
  // first then releases the teams' memory. The second says whether all went well.
  void PutAwayRetiredTeams() const;
  [[nodiscard]] bool SaveAll(StillWanted still_wanted) const;

  // The team that needs no token, or null.
  [[nodiscard]] Team* open_team() const { return open_team_; }

  // The token's team, or null. The time that it takes says nothing of any token.
  [[nodiscard]] Team* TeamOf(const TokenHash& token) const;

  // Fails, with the cause, while a device is stuck or none can run anything.
  [[nodiscard]] absl::Status CheckHealth() const;

 private:
  const std::vector<std::unique_ptr<PooledDevice>> devices_;
  const std::unique_ptr<DataDir> data_dir_;
  std::map<std::string, Team> every_team_;
  Team* open_team_ = nullptr;

  mutable Mutex mutex_;
  std::vector<Team*> teams_ ABSL_GUARDED_BY(mutex_);
  std::vector<Team*> teams_ever_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::pair<TokenHash, Team*>> tokens_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tilepool

#endif  // SERVER_TEAMS_POOL_H_
