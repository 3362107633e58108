// Tells the connections of the server's own user from those of others.

#ifndef SERVER_RPC_USER_FILTER_H_
#define SERVER_RPC_USER_FILTER_H_

#include <memory>
#include <stop_token>
#include <thread>

#include "grpcpp/passive_listener.h"
#include "server/net/listener.h"

namespace tilepool {

// gRPC does not show a call its socket. So this accepts the connections itself, and hands each to
// one of two gRPC servers. A connection is checked once, and a call costs nothing more.
class UserFilter {
 public:
  using Inlet = std::unique_ptr<grpc::experimental::PassiveListener>;

  // Both servers must have started, and must outlive it. A connection whose user cannot be told
  // goes to `others`.
  UserFilter(std::unique_ptr<Listener> listener, Inlet own_user, Inlet others);

 private:
  void Sort(const std::stop_token& stop);

  const std::unique_ptr<Listener> listener_;
  const Inlet own_user_;
  const Inlet others_;
  std::jthread thread_;  // Last, so that it stops first.
};

}  // namespace tilepool

#endif  // SERVER_RPC_USER_FILTER_H_
