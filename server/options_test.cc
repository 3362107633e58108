#include "server/options.h"

#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tilepool {
namespace {

using ::testing::HasSubstr;

absl::StatusOr<Options> Parse(const std::vector<std::string_view>& arguments,
                              const std::map<std::string, std::string>& variables = {}) {
  return ParseOptions(arguments, [&](const std::string& name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

TEST(OptionsTest, Defaults) {
  const Options options = Parse({}, {{"HOME", "/home/me"}, {"XDG_CACHE_HOME", ""}}).value();
  EXPECT_EQ(options.listen.ToString(), "127.0.0.1:50051");
  EXPECT_EQ(options.cache_dir, "/home/me/.cache/tilepool/kernels");
  EXPECT_EQ(options.memory, std::nullopt);
  EXPECT_EQ(options.lifeline, std::nullopt);
  EXPECT_EQ(Parse({}, {{"XDG_CACHE_HOME", "/cache"}}).value().cache_dir, "/cache/tilepool/kernels");
  EXPECT_EQ(Parse({}).value().cache_dir, "");
}

TEST(OptionsTest, AFlagOverridesItsVariable) {
  const Options options = Parse({"--memory=1KiB", "--threads", "3"},
                                {{"TILEPOOL_MEMORY", "wrong"}, {"TILEPOOL_LOG_FORMAT", "json"}})
                              .value();
  EXPECT_EQ(options.memory, 1024);
  EXPECT_EQ(options.threads, 3);
  EXPECT_EQ(options.log_format, LogFormat::kJson);
}

TEST(OptionsTest, AnEmptyVariableIsAnEmptyFlag) {
  for (const std::string name :
       {"listen", "insecure", "devices", "threads", "memory", "teams", "tls_cert", "tls_key",
        "tls_client_ca", "metrics_listen", "health_listen", "drain_seconds", "lease_seconds",
        "log_format", "self_test", "version"}) {
    const std::string variable = "TILEPOOL_" + absl::AsciiStrToUpper(name);
    EXPECT_THAT(Parse({"--" + name + "="}).status().message(), HasSubstr(name + ": expected"));
    EXPECT_THAT(Parse({}, {{variable, ""}}).status().message(), HasSubstr(variable + ": expected"));
  }
  EXPECT_EQ(Parse({}, {{"HOME", "/home/me"}, {"TILEPOOL_CACHE_DIR", ""}}).value().cache_dir, "");
  EXPECT_EQ(Parse({"--teams=t"}, {{"TILEPOOL_TEAMS", ""}}).value().teams, "t");
}

TEST(OptionsTest, DevicesKeepTheirOrder) {
  EXPECT_EQ(Parse({"--devices=cuda:1, cpu,cuda:0"}).value().devices,
            (std::vector<DeviceName>{{.gpu = 1}, {}, {.gpu = 0}}));
  EXPECT_TRUE(Parse({"--devices=auto"}, {{"TILEPOOL_DEVICES", "cpu"}}).value().devices.empty());
}

TEST(OptionsTest, ListeningBeyondLoopbackNeedsInsecure) {
  EXPECT_THAT(Parse({"--listen=0.0.0.0:1"}).status().message(), HasSubstr("--insecure"));
  EXPECT_TRUE(Parse({"--listen=0.0.0.0:1", "--insecure"}).ok());
  EXPECT_FALSE(
      Parse({"--listen=0.0.0.0:1", "--insecure=false"}, {{"TILEPOOL_INSECURE", "1"}}).ok());
}

TEST(OptionsTest, OnlyTeamsWithTlsDoWithoutInsecure) {
  const auto error = [](std::vector<std::string_view> arguments) {
    arguments.emplace_back("--listen=0.0.0.0:1");
    return std::string(Parse(arguments).status().message());
  };
  EXPECT_EQ(error({"--teams=t", "--tls_cert=c", "--tls_key=k"}), "");
  EXPECT_EQ(error({"--teams=t", "--insecure"}), "");
  EXPECT_THAT(error({"--teams=t"}), HasSubstr("in the clear"));
  EXPECT_THAT(error({"--tls_cert=c", "--tls_key=k"}), HasSubstr("no --teams"));
}

TEST(OptionsTest, APrivateServerIgnoresASharedOnesSettings) {
  const Options options = Parse({}, {{"TILEPOOL_INTERNAL_LIFELINE_FD", "3"},
                                     {"TILEPOOL_TEAMS", "t"},
                                     {"TILEPOOL_TLS_CLIENT_CA", ""}})
                              .value();
  EXPECT_EQ(options.teams, "");
}

TEST(OptionsTest, AnErrorNamesItsFlagOrVariable) {
  for (const std::string_view argument : {"--listen=nowhere",
                                          "--devices=cuda",
                                          "--devices=cuda:-1",
                                          "--devices=cpu,cpu",
                                          "--devices=auto,cpu",
                                          "--devices=cuda:cpu",
                                          "--devices=tpu",
                                          "--threads=-1",
                                          "--memory=0",
                                          "--memory=lots",
                                          "--log_format=xml",
                                          "--cache_dir",
                                          "--unknown",
                                          "threads=1",
                                          "--teams=",
                                          "--tls_cert=c",
                                          "--tls_key=k",
                                          "--tls_client_ca=a",
                                          "--metrics_listen=unix:m",
                                          "--drain_seconds=-1",
                                          "--drain_seconds=nan"}) {
    EXPECT_THAT(Parse({argument}).status().message(),
                HasSubstr(argument.substr(0, argument.find('='))));
  }
  EXPECT_THAT(Parse({}, {{"TILEPOOL_THREADS", "many"}}).status().message(),
              HasSubstr("TILEPOOL_THREADS"));
}

}  // namespace
}  // namespace tilepool
