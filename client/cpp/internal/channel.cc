#include "client/cpp/internal/channel.h"

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "client/cpp/internal/retry.h"
#include "grpcpp/grpcpp.h"
#include "openssl/crypto.h"
#include "tilepool/v1/tilepool.grpc.pb.h"

namespace tilepool::client::internal {
namespace {

using Service = v1::TilepoolService::Stub;
using Context = std::unique_ptr<grpc::ClientContext>;

// By default OpenSSL frees its state in an exit handler. By then gRPC's threads may still be ending
// and freeing their parts of it, and static destructors and open sessions may have calls to make.
// Only OpenSSL's first user can decline that handler, so this runs before the static constructors.
[[gnu::constructor(101)]] void KeepOpenSslThroughExit() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

absl::Status FromGrpc(const grpc::Status& status) {
  // gRPC itself cancels a call that reaches a server just as that stops listening. The server's own
  // errors end in a request's id.
  if (status.error_code() == grpc::CANCELLED &&
      !absl::StrContains(status.error_message(), "(request "))
    return absl::UnavailableError("the call was cut off: " + status.error_message());
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

Refusal RefusalIn(const absl::Status& status, const Context& context) {
  if (!absl::IsResourceExhausted(status) && !absl::IsUnavailable(status)) return Refusal::kNone;
  const auto& trailers = context->GetServerTrailingMetadata();
  if (trailers.contains("tilepool-overloaded")) return Refusal::kOverload;
  return trailers.contains("tilepool-draining") ? Refusal::kDrain : Refusal::kNone;
}

template <typename Request, typename Writer>
void WriteAll(Writer& writer, Channel::Send<Request> send) {
  send([&](const Request& request) { return writer.Write(request); });
  writer.WritesDone();
}

template <typename Response, typename Reader>
absl::Status ReadAll(grpc::ClientContext& context, Reader& reader,
                     Channel::Receive<Response> receive) {
  absl::Status status;
  Response response;
  while (reader.Read(&response)) {
    if (!status.ok()) continue;  // Finish would wait for these to be read.
    status = receive(response);
    if (!status.ok()) context.TryCancel();
  }
  status.Update(FromGrpc(reader.Finish()));
  return status;
}

class OpenCall : public HoldingCall {
 public:
  ~OpenCall() override {
    if (!watcher_.joinable()) return;
    context_->TryCancel();
    watcher_.join();
  }

  // If it succeeds, it takes the context.
  absl::Status Start(Service& service, Context& context, const v1::OpenSessionRequest& request,
                     const std::stop_token& stop) {
    const std::stop_callback cancel(stop, [pending = context.get()] { pending->TryCancel(); });
    auto reader = service.OpenSession(context.get(), request);
    v1::OpenSessionResponse response;
    if (!reader->Read(&response)) {
      const absl::Status status = FromGrpc(reader->Finish());
      if (stop.stop_requested()) return absl::CancelledError("the connection is closed");
      return status.ok() ? absl::DataLossError("the server opened no session") : status;
    }
    session_ = response.session();
    context_ = std::move(context);
    watcher_ = std::thread([this, reader = std::move(reader)] {
      reader->Finish();  // However it ends, the session is no longer held.
      is_over_ = true;
    });
    return absl::OkStatus();
  }

  [[nodiscard]] const std::string& session() const override { return session_; }
  [[nodiscard]] bool is_over() const override { return is_over_; }

 private:
  Context context_;
  std::string session_;
  std::atomic<bool> is_over_ = false;
  std::thread watcher_;
};

std::shared_ptr<grpc::Channel> Dial(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // A request may write.
  // Without this, a new connection inherits the back-off of an old one to the same address.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A shared server pings every 20 s, so it gets these only if it has frozen or vanished.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Left to adapt, the window fills with megabytes that have gone cold before they are read.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  // Of the servers that share a name, it takes one at random, and keeps to it while connected.
  arguments.SetServiceConfigJSON(
      R"({"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]})");
  if (!endpoint.MayUseProxy()) {
    // gRPC finds a proxy by the server's name in https_proxy and the like, or else by its address.
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetString(GRPC_ARG_ADDRESS_HTTP_PROXY_ENABLED_ADDRESSES, "");
  }
  const std::optional<Endpoint::Tls>& tls = endpoint.tls;
  const auto credentials = tls ? grpc::SslCredentials({.pem_root_certs = tls->ca,
                                                       .pem_private_key = tls->key,
                                                       .pem_cert_chain = tls->cert})
                               : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(endpoint.address, credentials, arguments);
}

}  // namespace

class Channel::Stub {
 public:
  explicit Stub(const Endpoint& endpoint) : service_(Dial(endpoint)), token_(endpoint.token) {}

  // Makes attempts for as long as Retries allows. An attempt may change `twice`.
  absl::Status Call(absl::Time deadline, const Twice& twice,
                    absl::FunctionRef<absl::Status(Service&, Context&)> attempt) {
    for (Retries retries(deadline);;) {
      Context context = std::make_unique<grpc::ClientContext>();
      if (deadline != absl::InfiniteFuture()) context->set_deadline(absl::ToChronoTime(deadline));
      if (!token_.empty()) context->AddMetadata("authorization", "Bearer " + token_);
      absl::Status status = attempt(service_, context);
      if (!retries.Pause(status, RefusalIn(status, context), twice)) return status;
    }
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Unary(grpc::Status (Service::*method)(grpc::ClientContext*,
                                                                 const Request&, Response*),
                                 const Request& request,
                                 absl::Time deadline = absl::InfiniteFuture(),
                                 Twice twice = Twice::kMayHarm) {
    Response response;
    absl::Status status = Call(deadline, twice, [&](Service& service, Context& context) {
      return FromGrpc((service.*method)(context.get(), request, &response));
    });
    if (!status.ok()) return status;
    return response;
  }

  // For a call that takes a stream, and has one response.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Gathering(std::unique_ptr<grpc::ClientWriter<Request>> (
                                         Service::*method)(grpc::ClientContext*, Response*),
                                     Send<Request> send, absl::Time deadline) {
    Response response;
    absl::Status status = Call(deadline, Twice::kMayHarm, [&](Service& service, Context& context) {
      const auto writer = (service.*method)(context.get(), &response);
      WriteAll<Request>(*writer, send);
      return FromGrpc(writer->Finish());
    });
    if (!status.ok()) return status;
    return response;
  }

 private:
  Service service_;
  const std::string token_;
};

Channel::Channel(const Endpoint& endpoint) : stub_(std::make_unique<Stub>(endpoint)) {}

Channel::~Channel() = default;

absl::StatusOr<v1::RunResponse> Channel::Run(const v1::RunRequest& request,
                                             absl::Time deadline) const {
  return stub_->Unary(&Service::Run, request, deadline, TwiceOf(request.computation()));
}

absl::Status Channel::RunStream(Send<v1::RunStreamRequest> send,
                                Receive<v1::RunStreamResponse> receive, absl::Time deadline,
                                Twice twice) const {
  return stub_->Call(deadline, twice, [&](Service& service, Context& context) {
    const auto stream = service.RunStream(context.get());
    WriteAll<v1::RunStreamRequest>(*stream, send);
    return ReadAll<v1::RunStreamResponse>(*context, *stream, [&](auto& response) {
      twice = Twice::kMayHarm;  // Another attempt would send this again.
      return receive(response);
    });
  });
}

absl::Status Channel::Submit(
    absl::FunctionRef<void(Write<v1::SubmitRequest>, const std::stop_token&)> send,
    Receive<v1::SubmitResponse> receive, absl::FunctionRef<Twice()> of_unanswered) const {
  Twice twice = Twice::kMayHarm;
  return stub_->Call(absl::InfiniteFuture(), twice, [&](Service& service, Context& context) {
    const auto stream = service.Submit(context.get());
    absl::Status status;
    {
      const std::jthread writer([&](const std::stop_token& is_over) {
        WriteAll<v1::SubmitRequest>(*stream,
                                    [&](Write<v1::SubmitRequest> write) { send(write, is_over); });
      });
      for (v1::SubmitResponse response; stream->Read(&response);) status.Update(receive(response));
    }
    twice = of_unanswered();
    status.Update(FromGrpc(stream->Finish()));
    return status;
  });
}

absl::StatusOr<v1::CompileResponse> Channel::Compile(Send<v1::CompileRequest> send,
                                                     absl::Time deadline) const {
  return stub_->Gathering(&Service::Compile, send, deadline);
}

absl::StatusOr<v1::ProfileResponse> Channel::Profile(Send<v1::ProfileRequest> send,
                                                     absl::Time deadline) const {
  return stub_->Gathering(&Service::Profile, send, deadline);
}

absl::StatusOr<v1::ExplainResponse> Channel::Explain(const v1::ExplainRequest& request,
                                                     absl::Time deadline) const {
  return stub_->Unary(&Service::Explain, request, deadline, Twice::kIsHarmless);
}

absl::Status Channel::Tune(Send<v1::TuneRequest> send, Receive<v1::TuneResponse> receive,
                           absl::Time deadline) const {
  return stub_->Call(deadline, Twice::kMayHarm, [&](Service& service, Context& context) {
    const auto stream = service.Tune(context.get());
    WriteAll<v1::TuneRequest>(*stream, send);
    return ReadAll<v1::TuneResponse>(*context, *stream, receive);
  });
}

absl::StatusOr<v1::PutResponse> Channel::Put(Send<v1::PutRequest> send) const {
  return stub_->Gathering(&Service::Put, send, absl::InfiniteFuture());
}

absl::Status Channel::Download(const v1::DownloadRequest& request,
                               Receive<v1::DownloadResponse> receive, absl::Time deadline) const {
  Twice twice = Twice::kIsHarmless;
  return stub_->Call(deadline, twice, [&](Service& service, Context& context) {
    const auto reader = service.Download(context.get(), request);
    return ReadAll<v1::DownloadResponse>(*context, *reader, [&](auto& response) {
      twice = Twice::kMayHarm;  // Another attempt would send this again.
      return receive(response);
    });
  });
}

absl::StatusOr<v1::ViewResponse> Channel::View(const v1::ViewRequest& request) const {
  return stub_->Unary(&Service::View, request);
}

absl::StatusOr<v1::GetTensorResponse> Channel::GetTensor(
    const v1::GetTensorRequest& request) const {
  return stub_->Unary(&Service::GetTensor, request);
}

absl::Status Channel::Save(const v1::SaveRequest& request) const {
  return stub_->Unary(&Service::Save, request).status();
}

absl::StatusOr<v1::RestoreResponse> Channel::Restore(const v1::RestoreRequest& request) const {
  return stub_->Unary(&Service::Restore, request);
}

absl::StatusOr<v1::ListTensorsResponse> Channel::ListTensors(
    const v1::ListTensorsRequest& request) const {
  return stub_->Unary(&Service::ListTensors, request, absl::InfiniteFuture(), Twice::kIsHarmless);
}

absl::Status Channel::Free(const v1::FreeRequest& request, absl::Time deadline) const {
  return stub_->Unary(&Service::Free, request, deadline, Twice::kIsHarmless).status();
}

absl::StatusOr<std::unique_ptr<HoldingCall>> Channel::OpenSession(
    std::string_view resumed, const std::stop_token& stop) const {
  v1::OpenSessionRequest request;
  request.set_leased(true);
  request.set_session(resumed);
  auto call = std::make_unique<OpenCall>();
  absl::Status status = stub_->Call(absl::InfiniteFuture(), Twice::kIsHarmless,
                                    [&](Service& service, Context& context) {
                                      return call->Start(service, context, request, stop);
                                    });
  if (!status.ok()) return status;
  return call;
}

absl::Status Channel::CloseSession(const v1::CloseSessionRequest& request,
                                   absl::Time deadline) const {
  return stub_->Unary(&Service::CloseSession, request, deadline, Twice::kIsHarmless).status();
}

absl::StatusOr<v1::GetStatusResponse> Channel::GetStatus(absl::Time deadline) const {
  return stub_->Unary(&Service::GetStatus, v1::GetStatusRequest(), deadline, Twice::kIsHarmless);
}

}  // namespace tilepool::client::internal
