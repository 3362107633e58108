#include "server/rpc/tensor_handlers.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/status.h"
#include "server/rpc/decode.h"
#include "server/rpc/encode.h"
#include "server/tensors/saving.h"
#include "server/tensors/transfer.h"

namespace tilepool {
namespace {

constexpr size_t kNamesInPage = 1024;

absl::Status MakeResident(const Resident& tensor, NewHandles& handles, v1::Tensor& message) {
  ASSIGN_OR_RETURN(const std::string handle, handles.Add(tensor));
  EncodeTensor(tensor, handle, message);
  return absl::OkStatus();
}

absl::Status MakeNamed(const Names::Named& named, NewHandles& handles, v1::Tensor& message) {
  ASSIGN_OR_RETURN(const std::string handle, handles.Add(Resident(named), named->version()));
  EncodeTensor(Resident(named), handle, message);
  message.set_name(named->description().name);
  return absl::OkStatus();
}

// The tensor that a Put makes and, if that is to have a name, its file.
class NewTensor {
 public:
  NewTensor(Call call, const v1::PutStart& start) : call_(call), start_(start) {}

  absl::Status Upload(Receive<v1::PutRequest> receive) {
    ASSIGN_OR_RETURN(TensorType type, DecodeType(start_.array(), DecodeTiles(start_.tiles())));
    ASSIGN_OR_RETURN(Allotment * allotment, start_.device().empty()
                                                ? &call_.team.HomeOf(start_.session())
                                                : call_.team.Find(start_.device()));
    RETURN_IF_ERROR(Begin(MakeTensor(*allotment, std::move(type), call_.still_wanted)));
    TensorWriter writer(tensor_, "the array");
    const auto append = [&](const absl::Cord& bytes) {
      RETURN_IF_ERROR(writer.Append(bytes, call_.still_wanted));
      return naming_ ? naming_->Append(bytes) : absl::OkStatus();
    };
    RETURN_IF_ERROR(append(absl::MakeCordFromExternal(start_.array().data(), [] {})));
    for (v1::PutRequest request; receive(request);) {
      if (!request.has_data()) return Invalid("after its start, a Put may have only data");
      RETURN_IF_ERROR(append(request.data()));
    }
    RETURN_IF_ERROR(call_.still_wanted());
    return writer.Finish();
  }

  absl::Status Copy(Receive<v1::PutRequest> receive) {
    if (v1::PutRequest request; receive(request)) {
      return Invalid("a Put that copies a tensor may have nothing after its start");
    }
    Team& team = call_.team;
    ASSIGN_OR_RETURN(const Tensor source, team.tensors().Load(start_.handle(), call_.still_wanted));
    ASSIGN_OR_RETURN(Allotment * allotment, start_.device().empty() ? &source.storage->allotment
                                                                    : team.Find(start_.device()));
    RETURN_IF_ERROR(
        Begin(team.Copy(source, *allotment, DecodeTiles(start_.tiles()), call_.still_wanted)));
    if (!naming_ || !naming_->is_stored()) return absl::OkStatus();
    return team.Read(
        tensor_, [&](const absl::Cord& bytes) { return naming_->Append(bytes); },
        call_.still_wanted);
  }

  absl::Status Finish(NewHandles& handles, v1::Tensor& message) {
    if (!naming_) return MakeResident(tensor_, handles, message);
    RETURN_IF_ERROR(naming_->Finish());
    // A name, once replaced, stays so.
    RETURN_IF_ERROR(call_.team.tensors().CheckAdd(start_.session()));
    RETURN_IF_ERROR(call_.still_wanted());
    ASSIGN_OR_RETURN(const Names::Named named,
                     call_.team.names().Put(*std::move(naming_), tensor_));
    return MakeNamed(named, handles, message);
  }

 private:
  absl::Status Begin(absl::StatusOr<Tensor> made) {
    ASSIGN_OR_RETURN(tensor_, std::move(made));
    tensor_.read_only = start_.read_only();
    if (start_.name().empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(Naming naming, call_.team.names().Begin(start_.name(), tensor_));
    naming_.emplace(std::move(naming));
    return absl::OkStatus();
  }

  const Call call_;
  const v1::PutStart& start_;
  Tensor tensor_;
  std::optional<Naming> naming_;
};

}  // namespace

absl::Status HandlePut(Call call, Receive<v1::PutRequest> receive, v1::PutResponse& response) {
  v1::PutRequest first;
  if (!receive(first) || !first.has_start()) return Invalid("a Put must begin with a start");
  const v1::PutStart& start = first.start();
  if (!start.has_array() && !start.has_handle()) return Invalid("a Put needs an array or a handle");
  RETURN_IF_ERROR(call.team.tensors().CheckAdd(start.session()));
  if (!start.name().empty()) RETURN_IF_ERROR(call.team.names().Check(start.name()));
  return MakeHandles(call, start, [&](Call watched, NewHandles& handles) -> absl::Status {
    NewTensor tensor(watched, start);
    RETURN_IF_ERROR(start.has_array() ? tensor.Upload(receive) : tensor.Copy(receive));
    return tensor.Finish(handles, *response.mutable_tensor());
  });
}

absl::Status HandleDownload(Call call, const v1::DownloadRequest& request,
                            Send<v1::DownloadResponse> send) {
  ASSIGN_OR_RETURN(const Tensor tensor,
                   call.team.tensors().Load(request.handle(), call.still_wanted));
  v1::DownloadResponse response;
  const auto send_chunk = [&](const absl::Cord& bytes) {
    response.set_data(bytes);
    return send(response);
  };
  return call.team.Read(tensor, send_chunk, call.still_wanted);
}

absl::Status HandleView(Call call, const v1::ViewRequest& request, v1::ViewResponse& response) {
  ASSIGN_OR_RETURN(const ViewDescription description, DecodeView(request));
  ASSIGN_OR_RETURN(const Resident base, call.team.tensors().Find(request.handle()));
  ASSIGN_OR_RETURN(const Resident view, base.View(description));
  return MakeHandles(call, request, [&](Call, NewHandles& handles) {
    return MakeResident(view, handles, *response.mutable_tensor());
  });
}

absl::Status HandleGetTensor(Call call, const v1::GetTensorRequest& request,
                             v1::GetTensorResponse& response) {
  ASSIGN_OR_RETURN(const Names::Named named, call.team.names().Get(request.name()));
  return MakeHandles(call, request, [&](Call, NewHandles& handles) {
    return MakeNamed(named, handles, *response.mutable_tensor());
  });
}

absl::Status HandleListTensors(Call call, const v1::ListTensorsRequest& request,
                               v1::ListTensorsResponse& response) {
  std::vector<Names::Named> page = call.team.names().List(request.after(), kNamesInPage + 1);
  response.set_has_more(page.size() > kNamesInPage);
  if (response.has_more()) page.pop_back();
  for (const Names::Named& named : page) {
    v1::Tensor& message = *response.add_tensors();
    EncodeTensor(Resident(named), "", message);
    message.set_name(named->description().name);
  }
  return absl::OkStatus();
}

absl::Status HandleSave(Call call, const v1::SaveRequest& request, v1::SaveResponse&) {
  const std::vector<std::string> names(request.names().begin(), request.names().end());
  return Save(call.team.names(), call.team.storage_locks(), names, call.still_wanted);
}

absl::Status HandleRestore(Call call, const v1::RestoreRequest& request,
                           v1::RestoreResponse& response) {
  RETURN_IF_ERROR(call.team.tensors().CheckAdd(request.session()));
  return MakeHandles(call, request, [&](Call watched, NewHandles& handles) -> absl::Status {
    ASSIGN_OR_RETURN(const Names::Named named,
                     Restore(call.team.names(), request.name(), watched.still_wanted));
    return MakeNamed(named, handles, *response.mutable_tensor());
  });
}

absl::Status HandleFree(Call call, const v1::FreeRequest& request, v1::FreeResponse&) {
  for (const std::string& handle : request.dropped()) call.team.tensors().Drop(handle);
  for (const uint64_t number : request.abandoned()) {
    call.team.tensors().Abandon(request.session(), number);
  }
  absl::Status status;  // Even if the caller stops waiting, they are all freed.
  for (const std::string& name : request.names()) status.Update(call.team.names().Remove(name));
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
