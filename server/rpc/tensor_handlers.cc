#include "server/rpc/tensor_handlers.h"

#include <string>
#include <string_view>
#include <utility>

#include "core/status.h"
#include "server/rpc/decode.h"
#include "server/rpc/encode.h"
#include "server/tensors/transfer.h"

namespace tilepool {
namespace {

constexpr size_t kNamesInPage = 1024;

absl::StatusOr<Tensor> Upload(Call call, const v1::PutStart& start,
                              Receive<v1::PutRequest> receive) {
  ASSIGN_OR_RETURN(TensorType type, DecodeType(start.array(), DecodeTiles(start.tiles())));
  ASSIGN_OR_RETURN(Allotment * allotment, start.device().empty()
                                              ? &call.team.HomeOf(start.session())
                                              : call.team.Find(start.device()));
  ASSIGN_OR_RETURN(Tensor tensor, MakeTensor(*allotment, std::move(type), call.still_wanted));
  TensorWriter writer(tensor, "the array");
  RETURN_IF_ERROR(writer.Append(start.array().data(), call.still_wanted));
  for (v1::PutRequest request; receive(request);) {
    if (!request.has_data()) return Invalid("after its start, a Put may have only data");
    RETURN_IF_ERROR(writer.Append(request.data(), call.still_wanted));
  }
  RETURN_IF_ERROR(call.still_wanted());
  RETURN_IF_ERROR(writer.Finish());
  return tensor;
}

absl::StatusOr<Tensor> Copy(Call call, const v1::PutStart& start, Receive<v1::PutRequest> receive) {
  if (v1::PutRequest request; receive(request)) {
    return Invalid("a Put that copies a tensor may have nothing after its start");
  }
  ASSIGN_OR_RETURN(const Tensor source, call.team.tensors().Find(start.handle()));
  ASSIGN_OR_RETURN(Allotment * allotment, start.device().empty() ? &source.storage->allotment
                                                                 : call.team.Find(start.device()));
  return call.team.Copy(source, *allotment, DecodeTiles(start.tiles()), call.still_wanted);
}

absl::Status MakeResident(const Tensor& tensor, std::string_view name, NewHandles& handles,
                          v1::Tensor& message) {
  ASSIGN_OR_RETURN(const std::string handle, handles.Add(tensor, name));
  EncodeTensor(tensor, handle, message);
  message.set_name(name);
  return absl::OkStatus();
}

}  // namespace

absl::Status HandlePut(Call call, Receive<v1::PutRequest> receive, v1::PutResponse& response) {
  v1::PutRequest first;
  if (!receive(first) || !first.has_start()) return Invalid("a Put must begin with a start");
  const v1::PutStart& start = first.start();
  if (!start.has_array() && !start.has_handle()) return Invalid("a Put needs an array or a handle");
  RETURN_IF_ERROR(call.team.tensors().CheckAdd(start.session(), start.name()));
  return MakeHandles(call, start, [&](Call watched, NewHandles& handles) -> absl::Status {
    ASSIGN_OR_RETURN(const Tensor tensor, start.has_array() ? Upload(watched, start, receive)
                                                            : Copy(watched, start, receive));
    RETURN_IF_ERROR(watched.still_wanted());  // A name, once replaced, stays so.
    return MakeResident(tensor, start.name(), handles, *response.mutable_tensor());
  });
}

absl::Status HandleDownload(Call call, const v1::DownloadRequest& request,
                            Send<v1::DownloadResponse> send) {
  ASSIGN_OR_RETURN(const Tensor tensor, call.team.tensors().Find(request.handle()));
  v1::DownloadResponse response;
  const auto send_chunk = [&](const absl::Cord& bytes) {
    response.set_data(bytes);
    return send(response);
  };
  return call.team.Read(tensor, send_chunk, call.still_wanted);
}

absl::Status HandleView(Call call, const v1::ViewRequest& request, v1::ViewResponse& response) {
  ASSIGN_OR_RETURN(const ViewDescription description, DecodeView(request));
  ASSIGN_OR_RETURN(const Tensor base, call.team.tensors().Find(request.handle()));
  ASSIGN_OR_RETURN(const Tensor view, MakeView(base, description));
  return MakeHandles(call, request, [&](Call, NewHandles& handles) {
    return MakeResident(view, "", handles, *response.mutable_tensor());
  });
}

absl::Status HandleGetTensor(Call call, const v1::GetTensorRequest& request,
                             v1::GetTensorResponse& response) {
  ASSIGN_OR_RETURN(const auto got, call.team.tensors().Get(request.name(), request.session(),
                                                           request.request_number()));
  EncodeTensor(got.second, got.first, *response.mutable_tensor());
  response.mutable_tensor()->set_name(request.name());
  return absl::OkStatus();
}

absl::Status HandleListTensors(Call call, const v1::ListTensorsRequest& request,
                               v1::ListTensorsResponse& response) {
  auto named = call.team.tensors().List(request.after(), kNamesInPage + 1);
  response.set_has_more(named.size() > kNamesInPage);
  if (response.has_more()) named.pop_back();
  for (const auto& [name, tensor] : named) {
    v1::Tensor& message = *response.add_tensors();
    EncodeTensor(tensor, "", message);
    message.set_name(name);
  }
  return absl::OkStatus();
}

absl::Status HandleFree(Call call, const v1::FreeRequest& request, v1::FreeResponse&) {
  for (const std::string& handle : request.dropped()) call.team.tensors().Drop(handle);
  for (const uint64_t number : request.abandoned()) {
    call.team.tensors().Abandon(request.session(), number);
  }
  absl::Status status;  // Even if the caller stops waiting, they are all freed.
  for (const std::string& handle : request.handles()) {
    status.Update(call.team.Free(handle, call.still_wanted));
  }
  return status;
}

absl::Status HandleCloseSession(Call call, const v1::CloseSessionRequest& request,
                                v1::CloseSessionResponse&) {
  call.team.tensors().CloseSession(request.session());
  return absl::OkStatus();
}

}  // namespace tilepool
