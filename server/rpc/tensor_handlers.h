// The calls about resident tensors. The .proto file documents them.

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
absl::Status HandleGetTensor(Call call, const v1::GetTensorRequest& request,
                             v1::GetTensorResponse& response);
absl::Status HandleListTensors(Call call, const v1::ListTensorsRequest& request,
                               v1::ListTensorsResponse& response);
absl::Status HandleSave(Call call, const v1::SaveRequest& request, v1::SaveResponse& response);
absl::Status HandleRestore(Call call, const v1::RestoreRequest& request,
                           v1::RestoreResponse& response);
absl::Status HandleFree(Call call, const v1::FreeRequest& request, v1::FreeResponse& response);
absl::Status HandleCloseSession(Call call, const v1::CloseSessionRequest& request,
                                v1::CloseSessionResponse& response);

}  // namespace tilepool

#endif  // SERVER_RPC_TENSOR_HANDLERS_H_
