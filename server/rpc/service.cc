#include "server/rpc/service.h"

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/status.h"
#include "google/protobuf/arena.h"
#include "grpcpp/support/method_handler.h"
#include "server/resources/overload.h"
#include "server/rpc/plan_handlers.h"
#include "server/rpc/run_handlers.h"
#include "server/rpc/status_handler.h"
#include "server/rpc/submit_handler.h"
#include "server/rpc/tensor_handlers.h"
#include "server/rpc/wire.h"
#include "tilepool/v1/tilepool.grpc.pb.h"

namespace tilepool {
namespace {

using Lane = Gate::Lane;
using Handler = std::function<absl::Status(Call call, Wire& wire)>;

auto ReceiveFrom(Wire& wire) {
  return [&wire](Wire::Message& message) { return wire.Receive(message); };
}

auto SendTo(Wire& wire) {
  return [&wire](const Wire::Message& message) { return wire.Send(message); };
}

absl::Status ReceiveOnly(Wire& wire, Wire::Message& request) {
  return wire.Receive(request) ? absl::OkStatus() : Invalid("the call has no request");
}

template <typename Request, typename Response>
Handler Unary(absl::Status (*handle)(Call, const Request&, Response&)) {
  return [handle](Call call, Wire& wire) {
    google::protobuf::Arena arena;  // A model's request has hundreds of inputs.
    Request& request = *google::protobuf::Arena::Create<Request>(&arena);
    RETURN_IF_ERROR(ReceiveOnly(wire, request));
    Response response;
    RETURN_IF_ERROR(handle(call, request, response));
    return wire.Respond(response);
  };
}

absl::Status ServeRunStream(Call call, Wire& wire) {
  return HandleRunStream(call, ReceiveFrom(wire), SendTo(wire));
}

absl::Status ServeTune(Call call, Wire& wire) {
  return HandleTune(call, ReceiveFrom(wire), SendTo(wire));
}

// For a call that takes a stream, and has one response.
template <typename Request, typename Response>
Handler Gathering(absl::Status (*handle)(Call, Receive<Request>, Response&)) {
  return [handle](Call call, Wire& wire) {
    Response response;
    RETURN_IF_ERROR(handle(call, ReceiveFrom(wire), response));
    return wire.Respond(response);
  };
}

absl::Status ServeDownload(Call call, Wire& wire) {
  v1::DownloadRequest request;
  RETURN_IF_ERROR(ReceiveOnly(wire, request));
  return HandleDownload(call, request, SendTo(wire));
}

// It wraps all that gRPC does on a call's thread, so a call keeps its place in its team's limit
// while its status waits for a client that does not read.
class GatedMethod final : public grpc::internal::MethodHandler {
 public:
  GatedMethod(Desk desk, std::string_view name, Lane lane, Handler handler)
      : desk_(desk), name_(name), lane_(lane), handler_(std::move(handler)) {}

  void RunHandler(const HandlerParameter& parameter) override {
    Visit visit(desk_, *parameter.server_context, name_, lane_);
    grpc::internal::TemplatedBidiStreamingHandler<Wire::Stream, false>(
        [&](grpc::ServerContext* context, Wire::Stream* stream) {
          return Serve(visit, *context, *stream);
        })
        .RunHandler(parameter);
  }

 private:
  grpc::Status Serve(Visit& visit, grpc::ServerContext& context, Wire::Stream& stream) {
    if (!visit.admission().ok()) return visit.End(visit.admission());
    Wire wire(context, stream, visit.team().load().fields);
    CallNotes notes{.foresee_downloads =
                        [&](bool may_leave) { visit.pass().may_leave_downloads() = may_leave; },
                    .leave_downloads = [&](int64_t count) { desk_.gate.ExpectDownloads(count); }};
    const auto still_wanted = [&] { return wire.Poll(); };
    const absl::Status status =
        handler_({.team = visit.team(), .still_wanted = still_wanted, .notes = notes}, wire);
    if (status.ok() || absl::IsInternal(status)) return visit.End(status, notes);
    // A handler cannot tell a broken stream from one that is too short.
    absl::Status cause = wire.Check();
    cause.Update(status);
    return visit.End(cause, notes);
  }

  const Desk desk_;
  const std::string_view name_;
  const Lane lane_;
  const Handler handler_;
};

// Holds a session for as long as its call lasts. It deletes itself.
class SessionReactor final : public grpc::ServerWriteReactor<v1::OpenSessionResponse> {
 public:
  SessionReactor(Desk desk, grpc::CallbackServerContext& context,
                 const v1::OpenSessionRequest& request)
      : visit_(desk, context, "OpenSession", Lane::kSession), is_leased_(request.leased()) {
    const grpc::Status status = visit_.End(visit_.admission());
    if (!status.ok()) {
      Finish(status);
      return;
    }
    response_.set_session(visit_.team().tensors().OpenSession(request.session(), is_leased_));
    StartWrite(&response_);
  }

  void OnCancel() override {
    if (is_open()) Finish({grpc::StatusCode::UNAVAILABLE, "the session's call has ended"});
  }

  void OnDone() override {
    if (is_open()) LetGo();
    delete this;
  }

 private:
  [[nodiscard]] bool is_open() const { return visit_.admission().ok(); }

  void LetGo() {
    TensorStore& store = visit_.team().tensors();
    const absl::Status cause = visit_.cancelled_by();
    // In a drain, the session's requests that are under way still need it.
    if (IsDraining(cause) || (is_leased_ && !absl::IsUnauthenticated(cause))) {
      store.ReleaseSession(response_.session());
    } else {
      store.CloseSession(response_.session());
    }
  }

  Visit visit_;
  const bool is_leased_;
  v1::OpenSessionResponse response_;
};

class Service final
    : public v1::TilepoolService::WithCallbackMethod_OpenSession<v1::TilepoolService::Service> {
 public:
  Service(Pool& pool, Desk desk) : desk_(desk) {
    Route("Run", Lane::kRun, Unary(HandleRun));
    Route("RunStream", Lane::kWork, ServeRunStream);
    Route("Explain", Lane::kWork, Unary(HandleExplain));
    Route("Tune", Lane::kWork, ServeTune);
    Route("Submit", Lane::kRun, [desk](Call call, Wire& wire) {
      return HandleSubmit(call, ReceiveFrom(wire), SendTo(wire),
                          [&] { return desk.gate.CheckTakesWork(); });
    });
    Route("Compile", Lane::kWork, Gathering(HandleCompile));
    Route("Profile", Lane::kWork, Gathering(HandleProfile));
    Route("Put", Lane::kWork, Gathering(HandlePut));
    Route("Save", Lane::kWork, Unary(HandleSave));
    Route("Restore", Lane::kWork, Unary(HandleRestore));
    Route("Download", Lane::kDownload, ServeDownload);
    Route("View", Lane::kErrand, Unary(HandleView));
    Route("GetTensor", Lane::kErrand, Unary(HandleGetTensor));
    Route("ListTensors", Lane::kErrand, Unary(HandleListTensors));
    Route("Free", Lane::kErrand, Unary(HandleFree));
    Route("CloseSession", Lane::kErrand, Unary(HandleCloseSession));
    Route("GetStatus", Lane::kErrand, [&pool](Call call, Wire& wire) {
      v1::GetStatusRequest request;
      RETURN_IF_ERROR(ReceiveOnly(wire, request));
      v1::GetStatusResponse response;
      HandleGetStatus(pool, call.team, response);
      return wire.Respond(response);
    });
  }

  grpc::ServerWriteReactor<v1::OpenSessionResponse>* OpenSession(
      grpc::CallbackServerContext* context, const v1::OpenSessionRequest* request) override {
    return new SessionReactor(desk_, *context, *request);
  }

 private:
  void Route(std::string_view name, Lane lane, Handler handler) {
    const int index =
        v1::RunRequest::descriptor()->file()->service(0)->FindMethodByName(name)->index();
    MarkMethodStreamed(index, new GatedMethod(desk_, name, lane, std::move(handler)));
  }

  const Desk desk_;
};

class ReflectionVisit final : public grpc::experimental::Interceptor {
 public:
  ReflectionVisit(Desk desk, grpc::ServerContextBase& context) : desk_(desk), context_(context) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            grpc::experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      Visit& visit = visit_.emplace(desk_, context_, "Reflection", Lane::kErrand);
      if (!visit.End(visit.admission()).ok()) visit.Cancel(visit.admission());
    }
    batch->Proceed();
  }

 private:
  const Desk desk_;
  grpc::ServerContextBase& context_;
  std::optional<Visit> visit_;
};

class ReflectionGuard final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuard(Desk desk) : desk_(desk) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* call) override {
    if (!std::string_view(call->method()).starts_with("/grpc.reflection.")) return nullptr;
    return new ReflectionVisit(desk_, *call->server_context());
  }

 private:
  const Desk desk_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeService(Pool& pool, Desk desk) {
  return std::make_unique<Service>(pool, desk);
}

std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> MakeReflectionGuard(
    Desk desk) {
  return std::make_unique<ReflectionGuard>(desk);
}

}  // namespace tilepool
