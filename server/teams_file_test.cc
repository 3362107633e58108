#include "server/teams_file.h"

#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tilepool {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// $1 stands for the SHA-256 of "test", and $2 for another hash.
absl::StatusOr<std::vector<TeamSettings>> Parse(std::string_view text) {
  const std::string other(64, 'A');
  return ParseTeams(
      absl::StrReplaceAll(
          text, {{"$1", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"},
                 {"$2", other}}),
      "teams.yaml");
}

TEST(TeamsFileTest, ReadsAFileAsPeopleSaveIt) {
  const std::string plain = R"(teams:  # Ours.
  - name: vision
    token_sha256: ["$1", $2]
    weight: 2.5
    memory: 20 GB
    admin: yes
  - {name: 2024, token_sha256: []}
)";
  for (const std::string& text :
       {plain, "\xEF\xBB\xBF" + absl::StrReplaceAll(plain, {{"\n", "\r\n"}}), "---\n" + plain,
        absl::StrReplaceAll(plain, {{"\n", "\r"}})}) {
    const std::vector<TeamSettings> teams = Parse(text).value();
    ASSERT_EQ(teams.size(), 2);
    EXPECT_EQ(teams[0].name, "vision");
    EXPECT_THAT(teams[0].tokens, testing::ElementsAre(HashOf("test"), testing::Each(0xAA)));
    EXPECT_EQ(teams[0].weight, 2.5);
    EXPECT_EQ(teams[0].memory, 20'000'000'000);
    EXPECT_TRUE(teams[0].is_admin);
    EXPECT_EQ(teams[1].weight, 1);
    EXPECT_EQ(teams[1].memory, std::nullopt);
    EXPECT_FALSE(teams[1].is_admin);
  }
}

TEST(TeamsFileTest, AnErrorHasItsLineAndCause) {
  const std::string start = "teams:\n- name: a\n  token_sha256: $1\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", ":1: the file must start with \"teams:\""},
      {"team: []", ":1: unknown key \"team\""},
      {"\nteams:", ":2: teams must be a list"},
      {"teams: [a]", ":1: a team must start with \"name:\""},
      {"teams:\n- name: a", ":2: a team has no token_sha256"},
      {"teams:\n- {name: a b, token_sha256: []}", ":2: name must be"},
      {start + "  wieght: 2", ":4: unknown key \"wieght\""},
      {start + "  name: b", ":4: name is given twice"},
      {start + "  weight: 0", ":4: weight must be a number from 0.001 to 1000, not \"0\""},
      {start + "  weight: nan", ":4: weight"},
      {start + "  weight:\n  admin: true",
       ":4: weight must be a number from 0.001 to 1000, not nothing"},
      {start + "  memory: 20", ":4: memory must be a size"},
      {start + "  memory: 1,5 GB", ":4: memory"},
      {start + "  admin: maybe", ":4: admin must be true or false"},
      {start + "- name: a\n  token_sha256: $2", ":4: there is already a team a"},
      {start + "- name: b\n  token_sha256: $1", ":5: team a has this token already"},
      {start + "---\nteams: []", ":5: there is a second document"},
      {start + "  weight: [1", "this is not YAML"},
      {std::string(100'000, '['), "this is not YAML"},
  };
  for (const auto& [text, error] : cases)
    EXPECT_THAT(Parse(text).status().message(), HasSubstr(error));
}

TEST(TeamsFileTest, AFaultThatCannotBeSeenIsNamed) {
  const std::string start = "teams:  # A\u00A0comment.\n- name:\ta\n  token_sha256: [$1]\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\tweight: 2", "Line 4 is indented with a tab"},
      {"  \tweight: 2", "Line 4 is indented with a tab"},
      {"-\tname: b\n  token_sha256: $2", "Line 4 is indented with a tab"},
      {"  weight: 2\r\n\t\r\n  admin: no", "Line 5 is indented with a tab"},
      {"  weight:\u00A0 2", "Line 4 has a no-break space"},
      {"\u00A0\u00A0weight: 2", "Line 4 has a no-break space"},
      {"  memory: 20\u202FGB", "Line 4 has a no-break space"},
      {"  memory: 20\xA0GB", "Line 4 has a no-break space"},
      {"  weight\u200B: 2", "Line 4 has a Unicode space"},
      {"```", "Line 4 is a Markdown code fence"},
  };
  for (const auto& [end, hint] : cases)
    EXPECT_THAT(Parse(start + end).status().message(), HasSubstr(hint));
  EXPECT_TRUE(Parse(start).ok());
  EXPECT_THAT(Parse(start + "  voilà: 2").status().message(),
              testing::AllOf(HasSubstr("unknown key"), Not(HasSubstr("Line"))));
}

TEST(TeamsFileTest, NoErrorQuotesAToken) {
  const std::string token = "tp_" + std::string(43, 'q');
  for (const std::string_view place : {"token_sha256: @", "token_sha256: [@]", "token_sha256: *@",
                                       "token_sha256: [], @: 1", "token_sha256: [], weight: @"}) {
    const absl::Status status =
        Parse("teams: [{name: a, " + absl::StrReplaceAll(place, {{"@", token}}) + "}]").status();
    EXPECT_THAT(status.message(),
                testing::AllOf(HasSubstr("teams.yaml:1: "), Not(HasSubstr("qqq"))));
  }
}

TEST(TeamsFileTest, TeamsAndTokensHaveLimits) {
  std::string teams = "teams:\n";
  for (size_t i = 0; i < kMostTeams; ++i)
    teams += "- {token_sha256: [], name: " + std::to_string(i) + "}\n";
  EXPECT_TRUE(Parse(teams).ok());
  EXPECT_THAT(Parse(teams + "- {}").status().message(), HasSubstr("1 to 256 teams"));
  std::string tokens = "teams:\n- name: a\n  token_sha256:\n";
  for (size_t i = 0; i < kMostTokens; ++i)
    tokens += "  - " + std::string(62, '0') + std::to_string(10 + i) + "\n";
  EXPECT_TRUE(Parse(tokens).ok());
  EXPECT_THAT(Parse(tokens + "  - $1").status().message(), HasSubstr("at most 16 tokens"));
}

}  // namespace
}  // namespace tilepool
