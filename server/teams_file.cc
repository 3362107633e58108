#include "server/teams_file.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "server/resources/byte_size.h"
#include "server/rpc/text_file.h"
#include "server/yaml_hints.h"
#include "yaml-cpp/yaml.h"

namespace tilepool {
namespace {

constexpr size_t kMostNameBytes = 64;
constexpr double kLeastWeight = 0.001;
constexpr double kMostWeight = 1000;

// Shorter than any token that `tilepool token` makes.
constexpr size_t kMostQuotedBytes = 24;

std::string TextOf(const YAML::Node& node) { return node.IsScalar() ? node.Scalar() : ""; }

std::string Describe(const YAML::Node& node) {
  if (node.IsSequence()) return "a list";
  if (node.IsMap()) return "a mapping";
  if (TextOf(node).empty()) return "nothing";
  if (node.Scalar().size() > kMostQuotedBytes) return "a long text";
  return absl::StrFormat("\"%s\"", absl::Utf8SafeCEscape(node.Scalar()));
}

// A key and its value. Errors give the key's line, because an empty value has none of its own.
struct Field {
  YAML::Node key;
  YAML::Node value;
};

class Reader {
 public:
  explicit Reader(std::string_view file) : file_(file) {}

  absl::StatusOr<std::vector<TeamSettings>> Read(const std::vector<YAML::Node>& documents) {
    if (documents.size() > 1) return Error(documents[1].Mark(), "there is a second document");
    const YAML::Node root = documents.empty() ? YAML::Node() : documents[0];
    ASSIGN_OR_RETURN(const auto fields, FieldsOf(root, "the file", {"teams"}, 1));
    const auto& [key, list] = fields.at("teams");
    if (!list.IsSequence() || list.size() == 0 || list.size() > kMostTeams) {
      return Error(key.Mark(), absl::StrFormat("teams must be a list of 1 to %d teams, each "
                                               "starting with \"- name:\"",
                                               kMostTeams));
    }
    std::vector<TeamSettings> teams;
    for (const YAML::Node& node : list) {
      ASSIGN_OR_RETURN(teams.emplace_back(), ReadTeam(node));
    }
    return teams;
  }

  [[nodiscard]] absl::Status Error(const YAML::Mark& place, std::string_view cause) const {
    return Invalid("%s:%d: %s", file_, std::max(place.line, 0) + 1, cause);
  }

 private:
  // The first `required` keys must be there.
  [[nodiscard]] absl::StatusOr<std::map<std::string, Field>> FieldsOf(
      const YAML::Node& node, std::string_view what, const std::vector<std::string>& keys,
      size_t required) const {
    if (!node.IsMap()) {
      return Error(node.Mark(), absl::StrFormat("%s must start with \"%s:\"", what, keys[0]));
    }
    std::map<std::string, Field> fields;
    for (const auto& entry : node) {
      const std::string key = TextOf(entry.first);
      if (std::ranges::count(keys, key) == 0) {
        return Error(entry.first.Mark(),
                     absl::StrFormat("unknown key %s: %s has only %s", Describe(entry.first), what,
                                     absl::StrJoin(keys, ", ")));
      }
      if (!fields.try_emplace(key, entry.first, entry.second).second) {
        return Error(entry.first.Mark(), absl::StrFormat("%s is given twice", key));
      }
    }
    for (size_t i = 0; i < required; ++i) {
      if (fields.contains(keys[i])) continue;
      return Error(node.Mark(), absl::StrFormat("%s has no %s", what, keys[i]));
    }
    return fields;
  }

  [[nodiscard]] absl::Status Expect(bool holds, const Field& field, std::string_view what) const {
    if (holds) return absl::OkStatus();
    return Error(field.key.Mark(), absl::StrFormat("%s must be %s, not %s", field.key.Scalar(),
                                                   what, Describe(field.value)));
  }

  absl::StatusOr<TeamSettings> ReadTeam(const YAML::Node& node) {
    ASSIGN_OR_RETURN(const auto fields,
                     FieldsOf(node, "a team",
                              {"name", "token_sha256", "weight", "memory", "storage", "admin"}, 2));
    TeamSettings team;
    RETURN_IF_ERROR(ReadName(fields.at("name"), team));
    RETURN_IF_ERROR(ReadTokens(fields.at("token_sha256"), team));
    for (const auto& [key, field] : fields) {
      const std::string text = TextOf(field.value);
      if (key == "weight") {
        RETURN_IF_ERROR(Expect(absl::SimpleAtod(text, &team.weight) &&
                                   team.weight >= kLeastWeight && team.weight <= kMostWeight,
                               field, "a number from 0.001 to 1000"));
      } else if (key == "memory" || key == "storage") {
        std::optional<int64_t>& size = key == "memory" ? team.memory : team.storage;
        size = ParseBytes(text);
        // A bare 20 is more likely to be short of its unit than to mean 20 bytes.
        const bool is_plausible = size >= 1024 || (size > 0 && !absl::ascii_isdigit(text.back()));
        RETURN_IF_ERROR(Expect(is_plausible, field, "a size such as 512MiB or 20 GB"));
      } else if (key == "admin") {
        RETURN_IF_ERROR(Expect(YAML::convert<bool>::decode(field.value, team.is_admin), field,
                               "true or false"));
      }
    }
    return team;
  }

  absl::Status ReadName(const Field& field, TeamSettings& team) {
    team.name = TextOf(field.value);
    const auto is_allowed = [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
    };
    RETURN_IF_ERROR(Expect(!team.name.empty() && team.name.size() <= kMostNameBytes &&
                               std::ranges::all_of(team.name, is_allowed),
                           field, "1 to 64 ASCII letters, digits, dots, hyphens and underscores"));
    if (names_.insert(team.name).second) return absl::OkStatus();
    return Error(field.key.Mark(), absl::StrFormat("there is already a team %s", team.name));
  }

  absl::Status ReadTokens(const Field& field, TeamSettings& team) {
    const YAML::Node& value = field.value;
    if (value.IsScalar()) return ReadToken(value, team);
    RETURN_IF_ERROR(Expect(value.IsSequence(), field, "a hash or a list of them"));
    if (value.size() > kMostTokens) {
      return Error(field.key.Mark(), absl::StrFormat("a team has at most %d tokens", kMostTokens));
    }
    for (const YAML::Node& node : value) RETURN_IF_ERROR(ReadToken(node, team));
    return absl::OkStatus();
  }

  absl::Status ReadToken(const YAML::Node& node, TeamSettings& team) {
    TokenHash hash{};
    std::string bytes;
    if (!absl::HexStringToBytes(absl::StripAsciiWhitespace(TextOf(node)), &bytes) ||
        bytes.size() != hash.size()) {
      return Error(node.Mark(),
                   "token_sha256 takes a token's SHA-256, in 64 hexadecimal digits, and "
                   "never the token: `tilepool token` makes both");
    }
    std::ranges::copy(bytes, hash.begin());
    if (hash == HashOf("")) return Error(node.Mark(), "this is the SHA-256 of an empty token");
    const auto [owner, is_new] = owners_.try_emplace(hash, team.name);
    if (!is_new) {
      return Error(node.Mark(), absl::StrFormat("team %s has this token already", owner->second));
    }
    team.tokens.push_back(hash);
    return absl::OkStatus();
  }

  std::string_view file_;
  std::set<std::string> names_;
  std::map<TokenHash, std::string> owners_;
};

// To YAML a lone carriage return ends a line, but not to the library. UTF-16 is left as it is.
std::string WithLineFeeds(const std::string& text) {
  if (absl::StrContains(text, '\0')) return text;
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<std::vector<TeamSettings>> ParseYaml(const std::string& text,
                                                    std::string_view name) {
  Reader reader(name);
  try {
    return reader.Read(YAML::LoadAll(text));
  } catch (const YAML::Exception& error) {
    // After a colon, the library quotes the file.
    return reader.Error(error.mark,
                        "this is not YAML: " + error.msg.substr(0, error.msg.find(':')));
  }
}

}  // namespace

absl::StatusOr<std::vector<TeamSettings>> ParseTeams(const std::string& text,
                                                     std::string_view name) {
  const std::string yaml = WithLineFeeds(text);
  absl::StatusOr<std::vector<TeamSettings>> teams = ParseYaml(yaml, name);
  if (teams.ok()) return teams;
  const std::optional<std::string> hint = HintFor(yaml);
  return hint ? Invalid("%s. %s", teams.status().message(), *hint) : teams.status();
}

absl::StatusOr<std::vector<TeamSettings>> ReadTeams(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  return ParseTeams(text, path.string());
}

}  // namespace tilepool
