#include "client/cpp/internal/endpoint.h"

#include <cstdlib>
#include <optional>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tilepool::client::internal {
namespace {

using testing::HasSubstr;

absl::StatusOr<Endpoint> WithToken(const std::string& address,
                                   std::optional<bool> plaintext_token = std::nullopt) {
  return FindEndpoint(address, {.token = "secret", .plaintext_token = plaintext_token});
}

TEST(EndpointTest, ATokenMayGoToLoopbackInClearButNeverByAProxy) {
  for (const std::string address :
       {"localhost:1", "LocalHost", "127.8.0.1:1", "[::1]:1", "::1", "[::ffff:127.0.0.1]:1",
        "0.0.0.0:1", "unix:a", "dns:///localhost:1", "ipv4:127.0.0.1:1,127.0.0.2:1"}) {
    EXPECT_TRUE(WithToken(address).ok()) << address;
    EXPECT_FALSE(WithToken("tls://" + address).value().MayUseProxy()) << address;
  }
}

TEST(EndpointTest, ATokenGoesFurtherOnlyOverTlsOrWhenToldTo) {
  for (const std::string address :
       {"pool.invalid:1", "192.0.2.1:1", "[2001:db8::1]:1", "localhost.invalid:1",
        "127.0.0.1.invalid:1", "dns://192.0.2.1/localhost:1", "ipv4:127.0.0.1:1,192.0.2.1:1"}) {
    EXPECT_THAT(WithToken(address).status().message(), HasSubstr("in clear")) << address;
    EXPECT_TRUE(WithToken("tls://" + address).value().MayUseProxy()) << address;
    EXPECT_FALSE(WithToken(address, true).value().MayUseProxy()) << address;
  }
}

TEST(EndpointTest, TheVariableThatLetsATokenGoInClear) {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread.
  setenv("TILEPOOL_PLAINTEXT_TOKEN", "", 1);
  EXPECT_THAT(WithToken("pool.invalid:1").status().message(), HasSubstr("in clear"));
  setenv("TILEPOOL_PLAINTEXT_TOKEN", "maybe", 1);
  EXPECT_THAT(WithToken("pool.invalid:1").status().message(), HasSubstr("must be 1, true"));
  setenv("TILEPOOL_PLAINTEXT_TOKEN", "True", 1);
  EXPECT_TRUE(WithToken("pool.invalid:1").ok());
  EXPECT_FALSE(WithToken("pool.invalid:1", false).ok());
  unsetenv("TILEPOOL_PLAINTEXT_TOKEN");
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace
}  // namespace tilepool::client::internal
