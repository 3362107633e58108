#include "server/rpc/tensor_handlers.h"

#include <string>
#include <string_view>
#include <utility>

#include "core/status.h"
#include "server/pool/transfer.h"
#include "server/rpc/decode.h"
#include "server/rpc/encode.h"

namespace tilepool {
namespace {

absl::StatusOr<Tensor> Upload(Call call, const v1::PutStart& start,
                              Receive<v1::PutRequest> receive) {
  ASSIGN_OR_RETURN(TensorType type, DecodeType(start.array(), DecodeTiles(start.tiles())));
  ASSIGN_OR_RETURN(PooledDevice * device, start.device().empty()
                                              ? &call.pool.HomeOf(start.session())
                                              : call.pool.Find(start.device()));
  ASSIGN_OR_RETURN(Tensor tensor, MakeTensor(*device, std::move(type)));
  TensorWriter writer(tensor, "the array");
  RETURN_IF_ERROR(writer.Append(start.array().data()));
  for (v1::PutRequest request; receive(request);) {
    if (!request.has_data()) return Invalid("after its start, a Put may have only data");
    RETURN_IF_ERROR(writer.Append(request.data()));
  }
  RETURN_IF_ERROR(call.still_wanted());
  RETURN_IF_ERROR(writer.Finish());
  return tensor;
}

absl::StatusOr<Tensor> Copy(Call call, const v1::PutStart& start, Receive<v1::PutRequest> receive) {
  if (v1::PutRequest request; receive(request)) {
    return Invalid("a Put that copies a tensor may have nothing after its start");
  }
  ASSIGN_OR_RETURN(const Tensor source, call.pool.tensors().Find(start.handle()));
  ASSIGN_OR_RETURN(PooledDevice * device, start.device().empty() ? &source.storage->device
                                                                 : call.pool.Find(start.device()));
  return call.pool.Copy(source, *device, DecodeTiles(start.tiles()), call.still_wanted);
}

absl::Status MakeResident(Call call, const Tensor& tensor, std::string_view session,
                          v1::Tensor& message) {
  NewHandles handles(call.pool.tensors(), session);
  ASSIGN_OR_RETURN(const std::string handle, handles.Add(tensor));
  EncodeTensor(tensor, handle, message);
  return handles.Commit(call.still_wanted);
}

}  // namespace

absl::Status HandlePut(Call call, Receive<v1::PutRequest> receive, v1::PutResponse& response) {
  v1::PutRequest first;
  if (!receive(first) || !first.has_start()) return Invalid("a Put must begin with a start");
  const v1::PutStart& start = first.start();
  if (!start.has_array() && !start.has_handle()) return Invalid("a Put needs an array or a handle");
  RETURN_IF_ERROR(call.pool.tensors().CheckSession(start.session()));
  ASSIGN_OR_RETURN(const Tensor tensor,
                   start.has_array() ? Upload(call, start, receive) : Copy(call, start, receive));
  return MakeResident(call, tensor, start.session(), *response.mutable_tensor());
}

absl::Status HandleDownload(Call call, const v1::DownloadRequest& request,
                            Send<v1::DownloadResponse> send) {
  ASSIGN_OR_RETURN(const Tensor tensor, call.pool.tensors().Find(request.handle()));
  v1::DownloadResponse response;
  const auto send_chunk = [&](std::string& bytes) {
    response.mutable_data()->swap(bytes);
    return send(response);
  };
  return call.pool.Read(tensor, send_chunk, call.still_wanted);
}

absl::Status HandleView(Call call, const v1::ViewRequest& request, v1::ViewResponse& response) {
  ASSIGN_OR_RETURN(const ViewDescription description, DecodeView(request));
  ASSIGN_OR_RETURN(const Tensor base, call.pool.tensors().Find(request.handle()));
  ASSIGN_OR_RETURN(const Tensor view, MakeView(base, description));
  return MakeResident(call, view, request.session(), *response.mutable_tensor());
}

void HandleFree(Pool& pool, const v1::FreeRequest& request) {
  for (const std::string& handle : request.handles()) pool.tensors().Free(handle);
}

void HandleGetStatus(Pool& pool, v1::GetStatusResponse& response) {
  for (const std::unique_ptr<PooledDevice>& device : pool.devices()) {
    v1::Device& message = *response.add_devices();
    message.set_name(device->name());
    message.set_description(device->device().description());
    message.set_memory_limit(device->budget().limit());
    message.set_memory_used(device->budget().used());
    for (const Leaf leaf : device->device().disabled_leaves()) {
      message.add_disabled_leaves(NameOf(leaf));
    }
    response.set_compilations(response.compilations() + device->device().compilations());
    response.set_memory_used(response.memory_used() + message.memory_used());
    response.set_device_seconds(response.device_seconds() + device->scheduler().busy_seconds());
  }
}

}  // namespace tilepool
