#include "server/rpc/server.h"

#include <atomic>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/encode.h"
#include "server/rpc/error_text.h"
#include "server/rpc/run_handlers.h"
#include "server/rpc/tensor_handlers.h"
#include "spdlog/spdlog.h"
#include "tilepool/v1/tilepool.grpc.pb.h"

namespace tilepool {
namespace {

// What a client may send on one stream ahead of its handler.
constexpr int kWindowBytes = 8 << 20;

// Threads that wait for calls. With fewer, each call would start one and end another.
constexpr int kMostIdleThreads = 8;

absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }

template <typename Stream>
auto ReceiveFrom(Stream* stream) {
  return [stream](auto& message) { return stream->Read(&message); };
}

template <typename Stream>
auto SendTo(Stream* stream) {
  return [stream](const auto& message) {
    return stream->Write(message) ? absl::OkStatus() : Cancelled();
  };
}

// Holds a session open for as long as its call lasts. It deletes itself.
class SessionReactor final : public grpc::ServerWriteReactor<v1::OpenSessionResponse> {
 public:
  explicit SessionReactor(TensorStore& store) : store_(store) {
    response_.set_session(store_.OpenSession());
    StartWrite(&response_);
  }

  void OnCancel() override { Finish({grpc::StatusCode::UNAVAILABLE, "the session has ended"}); }

  void OnDone() override {
    store_.CloseSession(response_.session());
    delete this;
  }

 private:
  TensorStore& store_;
  v1::OpenSessionResponse response_;
};

// Each call but OpenSession has a thread, on which its handler waits, computes and sends.
class Service final
    : public v1::TilepoolService::WithCallbackMethod_OpenSession<v1::TilepoolService::Service> {
 public:
  explicit Service(Pool& pool) : pool_(pool) {}

  void Fail(std::string reason) {
    failure_ = std::move(reason);
    has_failed_ = true;
  }

  grpc::Status Run(grpc::ServerContext* context, const v1::RunRequest* request,
                   v1::RunResponse* response) override {
    return Serve(*context, [&](Call call) { return HandleRun(call, *request, *response); });
  }

  grpc::Status RunStream(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<v1::RunStreamResponse, v1::RunStreamRequest>* stream) override {
    return Serve(*context, [&](Call call) {
      return HandleRunStream(call, ReceiveFrom(stream), SendTo(stream));
    });
  }

  grpc::Status Explain(grpc::ServerContext* context, const v1::ExplainRequest* request,
                       v1::ExplainResponse* response) override {
    return Serve(*context, [&](Call call) { return HandleExplain(call, *request, *response); });
  }

  grpc::Status Put(grpc::ServerContext* context, grpc::ServerReader<v1::PutRequest>* stream,
                   v1::PutResponse* response) override {
    return Serve(*context,
                 [&](Call call) { return HandlePut(call, ReceiveFrom(stream), *response); });
  }

  grpc::Status Download(grpc::ServerContext* context, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::DownloadResponse>* stream) override {
    return Serve(*context,
                 [&](Call call) { return HandleDownload(call, *request, SendTo(stream)); });
  }

  grpc::Status View(grpc::ServerContext* context, const v1::ViewRequest* request,
                    v1::ViewResponse* response) override {
    return Serve(*context, [&](Call call) { return HandleView(call, *request, *response); });
  }

  grpc::Status Free(grpc::ServerContext*, const v1::FreeRequest* request,
                    v1::FreeResponse*) override {
    HandleFree(pool_, *request);
    return grpc::Status::OK;
  }

  grpc::ServerWriteReactor<v1::OpenSessionResponse>* OpenSession(
      grpc::CallbackServerContext*, const v1::OpenSessionRequest*) override {
    return new SessionReactor(pool_.tensors());
  }

  grpc::Status GetStatus(grpc::ServerContext*, const v1::GetStatusRequest*,
                         v1::GetStatusResponse* response) override {
    HandleGetStatus(pool_, *response);
    return grpc::Status::OK;
  }

 private:
  grpc::Status Serve(const grpc::ServerContext& context,
                     absl::FunctionRef<absl::Status(Call)> handler) {
    // gRPC also cancels a call when its deadline passes.
    const auto still_wanted = [&] {
      if (has_failed_) return absl::UnavailableError(failure_);
      return context.IsCancelled() ? Cancelled() : absl::OkStatus();
    };
    const absl::Status status =
        has_failed_ ? still_wanted() : handler({.pool = pool_, .still_wanted = still_wanted});
    if (status.ok()) return grpc::Status::OK;
    if (absl::IsInternal(status)) spdlog::error("{}", status.message());
    return {static_cast<grpc::StatusCode>(status.code()), FitErrorText(status.message())};
  }

  Pool& pool_;
  std::atomic<bool> has_failed_ = false;
  std::string failure_;  // Constant once it has failed.
};

void Configure(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Left to adapt, the window grows with the speed of the link, and memory grows with it.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, static_cast<int>(kMostMessageBytes));
  builder.SetMaxReceiveMessageSize(kMostMessageBytes);
  builder.SetMaxSendMessageSize(kMostMessageBytes);
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kMostIdleThreads);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(Server::kMostThreads));
}

class GrpcServer final : public Server {
 public:
  GrpcServer(Pool& pool, Address address) : service_(pool), address_(std::move(address)) {}

  ~GrpcServer() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
  }

  [[nodiscard]] const Address& address() const override { return address_; }

  void Fail(std::string reason) override {
    service_.Fail(std::move(reason));
    server_->GetHealthCheckService()->SetServingStatus(false);
  }

  bool Listen() {
    grpc::ServerBuilder builder;
    Configure(builder);
    builder.RegisterService(&service_);
    builder.AddListeningPort(address_.ToString(), grpc::InsecureServerCredentials(),
                             &address_.port);
    server_ = builder.BuildAndStart();
    if (!server_) return false;
    server_->GetHealthCheckService()->SetServingStatus(v1::TilepoolService::service_full_name(),
                                                       true);
    return true;
  }

 private:
  Service service_;
  Address address_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Pool& pool, Address address) {
  const std::string name = address.ToString();
  // gRPC would replace the socket, and so cut off the server that has it.
  if (!address.path.empty() && IsSocketInUse(address.path)) {
    return absl::UnavailableError(absl::StrFormat("cannot listen on %s: it is in use", name));
  }
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<GrpcServer>(pool, std::move(address));
  if (!server->Listen()) {
    return absl::UnavailableError(absl::StrFormat(
        "cannot listen on %s: it is in use, or not an address that this process can bind", name));
  }
  return server;
}

}  // namespace tilepool
