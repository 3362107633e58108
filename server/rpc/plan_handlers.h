// The calls that answer with a plan. The .proto file documents them.
#ifndef SERVER_RPC_PLAN_HANDLERS_H_
#define SERVER_RPC_PLAN_HANDLERS_H_

#include "absl/status/status.h"
#include "server/rpc/call.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

absl::Status HandleExplain(Call call, const v1::ExplainRequest& request,
                           v1::ExplainResponse& response);
absl::Status HandleTune(Call call, Receive<v1::TuneRequest> receive, Send<v1::TuneResponse> send);
absl::Status HandleCompile(Call call, Receive<v1::CompileRequest> receive,
                           v1::CompileResponse& response);
absl::Status HandleProfile(Call call, Receive<v1::ProfileRequest> receive,
                           v1::ProfileResponse& response);

}  // namespace tilepool

#endif  // SERVER_RPC_PLAN_HANDLERS_H_
