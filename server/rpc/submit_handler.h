// The call that runs a stream of computations in order. The .proto file documents it.
#ifndef SERVER_RPC_SUBMIT_HANDLER_H_
#define SERVER_RPC_SUBMIT_HANDLER_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/rpc/call.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

// `takes_work` is asked before each submission, which fails with its error.
absl::Status HandleSubmit(Call call, Receive<v1::SubmitRequest> receive,
                          Send<v1::SubmitResponse> send,
                          absl::FunctionRef<absl::Status()> takes_work);

}  // namespace tilepool

#endif  // SERVER_RPC_SUBMIT_HANDLER_H_
