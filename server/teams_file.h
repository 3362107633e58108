// The file that --teams names. docs/operating.md has its format.

#ifndef SERVER_TEAMS_FILE_H_
#define SERVER_TEAMS_FILE_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/teams/team_settings.h"

namespace tilepool {

inline constexpr size_t kMostTeams = 256;
inline constexpr size_t kMostTokens = 16;  // Of one team.

// An error starts with "`name`:LINE: ". It quotes nothing that might be a token.
absl::StatusOr<std::vector<TeamSettings>> ParseTeams(const std::string& text,
                                                     std::string_view name);

absl::StatusOr<std::vector<TeamSettings>> ReadTeams(const std::filesystem::path& path);

}  // namespace tilepool

#endif  // SERVER_TEAMS_FILE_H_
