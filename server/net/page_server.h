// Serves one page over HTTP.

#ifndef SERVER_NET_PAGE_SERVER_H_
#define SERVER_NET_PAGE_SERVER_H_

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "kernels/jit/file.h"
#include "server/net/listener.h"

namespace tilepool {

struct Page {
  std::string path;
  std::string content_type;
  std::function<std::string()> render;
};

// It answers one request on each connection, from a thread that never waits for any one of them,
// so those that are idle or slow hold up no other. The server that comes with prometheus-cpp gives
// each connection one of a few threads.
class PageServer {
 public:
  // Past either limit, the oldest connection is closed.
  static constexpr size_t kMostConnections = 512;
  static constexpr size_t kMostUnsentBytes = size_t{64} << 20;

  PageServer(std::unique_ptr<Listener> listener, Page page);

  [[nodiscard]] const Address& address() const { return listener_->address(); }

 private:
  struct Connection {
    File socket;
    std::string request;
    std::string unsent;  // Of the response, which there is once the request is whole.
  };

  void Serve(const std::stop_token& stop);
  void CloseOldestPastLimits();

  // Each does what it can without waiting, and returns whether to keep the connection.
  bool Receive(Connection& connection);
  static bool Send(Connection& connection);

  [[nodiscard]] std::string ResponseTo(std::string_view request) const;

  const std::unique_ptr<Listener> listener_;
  const Page page_;
  std::list<Connection> connections_;  // The oldest is first.
  std::jthread thread_;                // Last, so that it stops first.
};

}  // namespace tilepool

#endif  // SERVER_NET_PAGE_SERVER_H_
