#include "server/tensors/new_handles.h"

#include <utility>

#include "core/status.h"

namespace tilepool {

NewHandles::NewHandles(TensorStore& store, std::string_view session, RequestNumber request)
    : store_(store), session_(session), request_(request) {
  if (request_ != 0) store_.Watch(session_, request_, is_abandoned_);
}

NewHandles::~NewHandles() {
  if (request_ != 0) store_.Unwatch(session_, is_abandoned_);
  for (const std::string& handle : handles_) store_.Drop(handle);
}

absl::Status NewHandles::CheckWanted() const {
  return is_abandoned_ ? TensorStore::Abandoned() : absl::OkStatus();
}

absl::StatusOr<std::string> NewHandles::Add(Resident tensor, std::string_view version) {
  ASSIGN_OR_RETURN(std::string handle, store_.Add(std::move(tensor), session_, version, request_));
  return handles_.emplace_back(std::move(handle));
}

absl::StatusOr<std::string> NewHandles::Add(std::shared_ptr<const Function> function) {
  ASSIGN_OR_RETURN(std::string handle, store_.Add(std::move(function), session_, request_));
  return handles_.emplace_back(std::move(handle));
}

absl::Status NewHandles::Commit(StillWanted still_wanted) {
  if (handles_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(still_wanted());
  handles_.clear();
  return absl::OkStatus();
}

}  // namespace tilepool
