// The calls about resident tensors and the memory that they use. The .proto file documents them.

#ifndef SERVER_RPC_TENSOR_HANDLERS_H_
#define SERVER_RPC_TENSOR_HANDLERS_H_

#include "absl/status/status.h"
#include "server/rpc/call.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

absl::Status HandlePut(Call call, Receive<v1::PutRequest> receive, v1::PutResponse& response);
absl::Status HandleDownload(Call call, const v1::DownloadRequest& request,
                            Send<v1::DownloadResponse> send);
absl::Status HandleView(Call call, const v1::ViewRequest& request, v1::ViewResponse& response);
void HandleFree(Pool& pool, const v1::FreeRequest& request);
void HandleGetStatus(Pool& pool, v1::GetStatusResponse& response);

}  // namespace tilepool

#endif  // SERVER_RPC_TENSOR_HANDLERS_H_
