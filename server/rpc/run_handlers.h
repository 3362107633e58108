// The calls that run a formula. The .proto file documents them.

#ifndef SERVER_RPC_RUN_HANDLERS_H_
#define SERVER_RPC_RUN_HANDLERS_H_

#include "absl/status/status.h"
#include "server/rpc/call.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

absl::Status HandleRun(Call call, const v1::RunRequest& request, v1::RunResponse& response);
absl::Status HandleRunStream(Call call, Receive<v1::RunStreamRequest> receive,
                             Send<v1::RunStreamResponse> send);

}  // namespace tilepool

#endif  // SERVER_RPC_RUN_HANDLERS_H_
