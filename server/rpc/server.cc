#include "server/rpc/server.h"

#include <future>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "core/ir/limits.h"
#include "core/status.h"
#include "grpc/grpc.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/encode.h"
#include "server/rpc/service.h"
#include "server/rpc/user_filter.h"
#include "server/teams/leases.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

// What a client may send on one stream ahead of its handler.
constexpr int kWindowBytes = 8 << 20;

// On one connection. It is above a team's limits, past which calls are refused and do not wait.
constexpr int kMostStreams = 1024;

// Threads that wait for calls. With fewer, each call would start one and end another.
constexpr int kMostIdleThreads = 8;

// The clients ping a silent server, though less often than this allows.
constexpr int kLeastPingIntervalMs = 250;

// For the last statuses to leave.
constexpr std::chrono::milliseconds kTimeToClose(100);

constexpr const char* kRefusalOfOtherUsers =
    "this server has no teams, so it admits only the user who runs it. To share it, start it with "
    "--teams, or with --insecure to let in all who can connect";

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(Tls* tls) {
  return tls != nullptr ? tls->MakeCredentials() : grpc::InsecureServerCredentials();
}

void SetLimits(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Left to adapt, the window grows with the speed of the link, and memory grows with it.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, static_cast<int>(kMostMessageBytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostStreams);
  // Room for the longest formula, beside all that another message may have.
  builder.SetMaxReceiveMessageSize(kMostTextBytes + kMostMessageBytes);
  builder.SetMaxSendMessageSize(kMostMessageBytes);
  // A message is inflated before its size is checked, and may grow a thousandfold.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // By default gRPC hangs up on a client that pings more than once in five minutes.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kLeastPingIntervalMs);
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kMostIdleThreads);
}

// A client's gRPC answers pings by itself, for as long as its process runs.
void CloseSilentConnections(grpc::ServerBuilder& builder, std::chrono::milliseconds silence) {
  const auto third = static_cast<int>(silence.count() / 3);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, third);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 2 * third);
  // gRPC 1.78 goes by this one, which no public header names.
  builder.AddChannelArgument("grpc.http2.ping_timeout_ms", 2 * third);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
}

class GrpcServer final : public Server {
 public:
  GrpcServer(Pool& pool, ServerOptions options)
      : options_(std::move(options)),
        gate_(pool),
        others_gate_(pool, kRefusalOfOtherUsers),
        service_(MakeService(pool, DeskAt(gate_))),
        others_service_(MakeService(pool, DeskAt(others_gate_))) {
    if (options_.lease) lease_watcher_ = WatchLeases(pool, *options_.lease);
  }

  ~GrpcServer() override {
    filter_.reset();
    gate_.Close(absl::UnavailableError("the server has stopped"));
    const auto deadline = std::chrono::system_clock::now() + kTimeToClose;
    for (size_t i = 0; i < ports_.size(); ++i) {
      if (i >= shutdowns_.size()) {
        ports_[i]->Shutdown(deadline);
      } else if (shutdowns_[i].wait_until(deadline) == std::future_status::timeout) {
        grpc_server_cancel_all_calls(ports_[i]->c_server());
      }
    }
  }

  [[nodiscard]] const Address& address() const override { return options_.address; }
  [[nodiscard]] const std::optional<Address>& health_address() const override {
    return options_.health_address;
  }
  Gate& gate() override { return gate_; }

  void SetHealthy(bool is_healthy) override {
    for (const auto& port : ports_) port->GetHealthCheckService()->SetServingStatus(is_healthy);
    if (options_.metrics != nullptr) options_.metrics->SetHealthy(is_healthy);
  }

  void SendClientsAway() override {
    if (!shutdowns_.empty()) return;
    spdlog::info("clients are told to take new calls elsewhere");
    filter_.reset();
    // The health address comes last. Shutdown returns only once a port's calls have ended.
    for (const auto& port :
         absl::MakeSpan(ports_).first(ports_.size() - (options_.health_address ? 1 : 0)))
      shutdowns_.push_back(std::async(std::launch::async, [&port] { port->Shutdown(); }));
    gate_.EndSessionCalls();
  }

  absl::Status Listen() {
    RETURN_IF_ERROR(options_.only_own_user ? OpenToOwnUser()
                                           : Open(options_.address, options_.tls, service_.get()));
    if (options_.health_address) RETURN_IF_ERROR(Open(*options_.health_address, nullptr, nullptr));
    SetHealthy(true);
    return absl::OkStatus();
  }

 private:
  Desk DeskAt(Gate& gate) { return {.gate = gate, .log = log_, .metrics = options_.metrics}; }

  // Sets the address's port to the one that was bound.
  absl::Status Open(Address& address, Tls* tls, grpc::Service* service) {
    const std::string name = address.ToString();
    // gRPC would replace the socket, and so cut off the server that has it.
    if (!address.path.empty() && IsSocketInUse(address.path)) {
      return absl::UnavailableError(absl::StrFormat("cannot listen on %s: it is in use", name));
    }
    grpc::ServerBuilder builder;
    builder.AddListeningPort(name, CredentialsOf(tls), &address.port);
    if (StartPort(builder, gate_, service)) return absl::OkStatus();
    return absl::UnavailableError(absl::StrFormat(
        "cannot listen on %s: it is in use, or not an address that this process can bind", name));
  }

  absl::Status OpenToOwnUser() {
    ASSIGN_OR_RETURN(std::unique_ptr<Listener> listener, Listener::Open(options_.address));
    options_.address = listener->address();
    ASSIGN_OR_RETURN(UserFilter::Inlet own_user, OpenInlet(gate_, *service_));
    ASSIGN_OR_RETURN(UserFilter::Inlet others, OpenInlet(others_gate_, *others_service_));
    filter_.emplace(std::move(listener), std::move(own_user), std::move(others));
    return absl::OkStatus();
  }

  absl::StatusOr<UserFilter::Inlet> OpenInlet(Gate& gate, grpc::Service& service) {
    grpc::ServerBuilder builder;
    UserFilter::Inlet inlet;
    builder.experimental().AddPassiveListener(CredentialsOf(options_.tls), inlet);
    if (StartPort(builder, gate, &service)) return inlet;
    return absl::InternalError("gRPC cannot start a server");
  }

  // Returns whether it has started.
  bool StartPort(grpc::ServerBuilder& builder, Gate& gate, grpc::Service* service) {
    SetLimits(builder);
    if (options_.longest_silence) CloseSilentConnections(builder, *options_.longest_silence);
    if (service != nullptr) builder.RegisterService(service);
    std::vector<decltype(MakeReflectionGuard(DeskAt(gate)))> guards;
    guards.push_back(MakeReflectionGuard(DeskAt(gate)));
    builder.experimental().SetInterceptorCreators(std::move(guards));
    std::unique_ptr<grpc::Server> port = builder.BuildAndStart();
    if (!port) return false;
    port->GetHealthCheckService()->SetServingStatus(
        std::string(v1::RunRequest::descriptor()->file()->service(0)->full_name()), true);
    ports_.push_back(std::move(port));
    return true;
  }

  ServerOptions options_;
  Gate gate_;
  Gate others_gate_;
  CallLog log_;
  const std::unique_ptr<grpc::Service> service_;
  const std::unique_ptr<grpc::Service> others_service_;
  std::vector<std::unique_ptr<grpc::Server>> ports_;
  std::vector<std::future<void>> shutdowns_;  // Of the first ports.
  std::optional<UserFilter> filter_;
  std::jthread lease_watcher_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Pool& pool, ServerOptions options) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<GrpcServer>(pool, std::move(options));
  RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace tilepool
