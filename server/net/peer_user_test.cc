#include "server/net/peer_user.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "server/net/listener.h"

namespace tilepool {
namespace {

File Dial(const char* host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  EXPECT_EQ(getaddrinfo(host, std::to_string(port).c_str(), &hints, &found), 0);
  File client(socket(found->ai_family, SOCK_STREAM, 0));
  EXPECT_EQ(connect(client.descriptor(), found->ai_addr, found->ai_addrlen), 0) << host;
  freeaddrinfo(found);
  return client;
}

struct Route {
  const char* listens;
  const char* dials;
};

class PeerUserTest : public testing::TestWithParam<Route> {};

TEST_P(PeerUserTest, BothSourcesKnowAPeerUntilItCloses) {
  if (std::string_view(GetParam().dials).find(':') != std::string_view::npos &&
      !Listener::Open({.host = "[::1]"}).ok()) {
    GTEST_SKIP() << "this machine has no IPv6";
  }
  const auto listener = Listener::Open({.host = GetParam().listens}).value();
  std::optional<File> client = Dial(GetParam().dials, listener->address().port);
  const File connection = listener->Accept({}).value_or(File(-1));
  EXPECT_EQ(PeerUserByNetlink(connection), geteuid());
  EXPECT_EQ(PeerUserByProcfs(connection), geteuid());

  client.reset();  // Linux now calls it root's.
  EXPECT_EQ(PeerUserOf(connection), std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(Loopback, PeerUserTest,
                         testing::Values(Route{"127.0.0.1", "127.0.0.1"},
                                         Route{"127.3.2.1", "127.3.2.1"},
                                         Route{"127.0.0.1", "::ffff:127.0.0.1"},
                                         Route{"[::1]", "::1"}));

}  // namespace
}  // namespace tilepool
