#include "server/rpc/visit.h"

#include <string>
#include <utility>

#include "grpc/grpc.h"
#include "server/resources/overload.h"

namespace tilepool {
namespace {

std::string_view AuthorizationOf(const grpc::ServerContextBase& context) {
  const auto found = context.client_metadata().find("authorization");
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

grpc_call* Referenced(grpc_call* call) {
  grpc_call_ref(call);
  return call;
}

}  // namespace

Visit::Visit(Desk desk, grpc::ServerContextBase& context, std::string_view method, Gate::Lane lane)
    : desk_(desk),
      context_(context),
      method_(method),
      call_(Referenced(context.c_call()), grpc_call_unref),
      entry_(desk.gate.Admit(AuthorizationOf(context), lane,
                             [this](const absl::Status& cause) { Cancel(cause); })) {}

void Visit::Cancel(const absl::Status& cause) {
  {
    const MutexLock lock(mutex_);
    cancelled_by_ = cause;
  }
  grpc_call_cancel_with_status(call_.get(), static_cast<grpc_status_code>(cause.code()),
                               ErrorTextOf(cause, id_).c_str(), nullptr);
}

absl::Status Visit::cancelled_by() const {
  const MutexLock lock(mutex_);
  return cancelled_by_;
}

grpc::Status Visit::End(absl::Status status, const CallNotes& notes) {
  if (const absl::Status cause = cancelled_by(); !cause.ok() && !absl::IsInternal(status)) {
    status = cause;
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  const CallRecord record{.id = id_,
                          .method = method_,
                          .team = entry_.team != nullptr ? team().name() : std::string_view(),
                          .status = status,
                          .seconds = elapsed.count(),
                          .device = notes.device,
                          .waited_seconds = notes.waited_seconds};
  desk_.log.Add(record);
  if (desk_.metrics != nullptr) desk_.metrics->Add(record);
  if (status.ok()) return grpc::Status::OK;
  if (IsOverloaded(status)) context_.AddTrailingMetadata("tilepool-overloaded", "1");
  if (IsDraining(status)) context_.AddTrailingMetadata("tilepool-draining", "1");
  return {static_cast<grpc::StatusCode>(status.code()), ErrorTextOf(status, id_)};
}

}  // namespace tilepool
