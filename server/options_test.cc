#include "server/options.h"

#include <map>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tilepool {
namespace {

using ::testing::HasSubstr;

absl::StatusOr<Options> Parse(const std::vector<std::string_view>& arguments,
                              std::map<std::string, std::string> variables = {}) {
  return ParseOptions(arguments, [&](const std::string& name) { return variables[name]; });
}

TEST(OptionsTest, Defaults) {
  const Options options = Parse({}, {{"HOME", "/home/me"}, {"TILEPOOL_MEMORY", ""}}).value();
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
  const Options options =
      Parse({}, {{"TILEPOOL_INTERNAL_LIFELINE_FD", "3"}, {"TILEPOOL_TEAMS", "t"}}).value();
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
