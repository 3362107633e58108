#include "server/rpc/server.h"

#include <string>
#include <utility>
#include <vector>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/encode.h"
#include "server/rpc/service.h"

namespace tilepool {
namespace {

// What a client may send on one stream ahead of its handler.
constexpr int kWindowBytes = 8 << 20;

// On one connection. It is above a team's limits, past which calls are refused and do not wait.
constexpr int kMostStreams = 1024;

// Threads that wait for calls. With fewer, each call would start one and end another.
constexpr int kMostIdleThreads = 8;

// The clients ping a silent server, though less often than this allows.
constexpr int kLeastPingIntervalMs = 10'000;

// For the last statuses to leave.
constexpr std::chrono::milliseconds kTimeToClose(100);

void SetLimits(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Left to adapt, the window grows with the speed of the link, and memory grows with it.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, static_cast<int>(kMostMessageBytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostStreams);
  builder.SetMaxReceiveMessageSize(kMostMessageBytes);
  builder.SetMaxSendMessageSize(kMostMessageBytes);
  // A message is inflated before its size is checked, and may grow a thousandfold.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kMostIdleThreads);
}

// A client's gRPC answers pings by itself, for as long as its process runs.
void SetLease(grpc::ServerBuilder& builder, std::chrono::milliseconds lease) {
  const auto third = static_cast<int>(lease.count() / 3);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, third);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 2 * third);
  // gRPC 1.78 goes by this one, which no public header names.
  builder.AddChannelArgument("grpc.http2.ping_timeout_ms", 2 * third);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kLeastPingIntervalMs);
}

class GrpcServer final : public Server {
 public:
  GrpcServer(Pool& pool, ServerOptions options)
      : options_(std::move(options)), gate_(pool), service_(MakeService(pool, desk())) {}

  ~GrpcServer() override {
    gate_.Close(absl::UnavailableError("the server has stopped"));
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + kTimeToClose);
  }

  [[nodiscard]] const Address& address() const override { return options_.address; }
  Gate& gate() override { return gate_; }

  void SetHealthy(bool is_healthy) override {
    server_->GetHealthCheckService()->SetServingStatus(is_healthy);
    if (options_.metrics != nullptr) options_.metrics->SetHealthy(is_healthy);
  }

  bool Listen() {
    grpc::ServerBuilder builder;
    SetLimits(builder);
    SetLease(builder, options_.lease);
    builder.RegisterService(service_.get());
    std::vector<decltype(MakeReflectionGuard(desk()))> guards;
    guards.push_back(MakeReflectionGuard(desk()));
    builder.experimental().SetInterceptorCreators(std::move(guards));
    builder.AddListeningPort(address().ToString(),
                             options_.tls != nullptr ? options_.tls->MakeCredentials()
                                                     : grpc::InsecureServerCredentials(),
                             &options_.address.port);
    server_ = builder.BuildAndStart();
    if (!server_) return false;
    server_->GetHealthCheckService()->SetServingStatus(
        std::string(v1::RunRequest::descriptor()->file()->service(0)->full_name()), true);
    return true;
  }

 private:
  Desk desk() { return {.gate = gate_, .log = log_, .metrics = options_.metrics}; }

  ServerOptions options_;
  Gate gate_;
  CallLog log_;
  const std::unique_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Pool& pool, ServerOptions options) {
  const std::string name = options.address.ToString();
  // gRPC would replace the socket, and so cut off the server that has it.
  if (!options.address.path.empty() && IsSocketInUse(options.address.path)) {
    return absl::UnavailableError(absl::StrFormat("cannot listen on %s: it is in use", name));
  }
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<GrpcServer>(pool, std::move(options));
  if (!server->Listen()) {
    return absl::UnavailableError(absl::StrFormat(
        "cannot listen on %s: it is in use, or not an address that this process can bind", name));
  }
  return server;
}

}  // namespace tilepool
