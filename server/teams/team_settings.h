// What an operator says about a team.

#ifndef SERVER_TEAMS_TEAM_SETTINGS_H_
#define SERVER_TEAMS_TEAM_SETTINGS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilepool {

// The SHA-256 of a token.
using TokenHash = std::array<unsigned char, 32>;

TokenHash HashOf(std::string_view token);

// Takes the same time wherever they differ.
bool AreSame(const TokenHash& a, const TokenHash& b);

struct TeamSettings {
  std::string name;
  std::vector<TokenHash> tokens;
  double weight = 1;
  std::optional<int64_t> memory;   // On each device.
  std::optional<int64_t> storage;  // On disk.
  bool is_admin = false;
};

}  // namespace tilepool

#endif  // SERVER_TEAMS_TEAM_SETTINGS_H_
