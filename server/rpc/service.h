// The API over gRPC: from a call, through the gate, to its handler.

#ifndef SERVER_RPC_SERVICE_H_
#define SERVER_RPC_SERVICE_H_

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "grpcpp/support/server_interceptor.h"
#include "server/rpc/visit.h"
#include "server/teams/pool.h"

namespace tilepool {

// Each call but OpenSession has a thread, on which its handler waits, computes and sends. What
// the arguments refer to must outlive the service.
std::unique_ptr<grpc::Service> MakeService(Pool& pool, Desk desk);

// Has reflection pass the gate too, since each of its calls also holds a thread.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> MakeReflectionGuard(
    Desk desk);

}  // namespace tilepool

#endif  // SERVER_RPC_SERVICE_H_
