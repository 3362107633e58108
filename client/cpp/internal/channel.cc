#include "client/cpp/internal/channel.h"

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grpcpp/grpcpp.h"
#include "tilepool/v1/tilepool.grpc.pb.h"

namespace tilepool::client::internal {
namespace {

using Service = v1::TilepoolService::Stub;

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

void SetDeadline(grpc::ClientContext& context, absl::Time deadline) {
  if (deadline != absl::InfiniteFuture()) context.set_deadline(absl::ToChronoTime(deadline));
}

template <typename Request, typename Response>
absl::StatusOr<Response> Unary(Service& service,
                               grpc::Status (Service::*method)(grpc::ClientContext*, const Request&,
                                                               Response*),
                               const Request& request, absl::Time deadline) {
  grpc::ClientContext context;
  SetDeadline(context, deadline);
  Response response;
  const grpc::Status status = (service.*method)(&context, request, &response);
  if (!status.ok()) return FromGrpc(status);
  return response;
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

class OpenCall : public Session {
 public:
  ~OpenCall() override {
    context_.TryCancel();
    if (watcher_.joinable()) watcher_.join();
  }

  absl::Status Start(Service& service) {
    auto reader = service.OpenSession(&context_, {});
    v1::OpenSessionResponse response;
    if (!reader->Read(&response)) {
      const absl::Status status = FromGrpc(reader->Finish());
      return status.ok() ? absl::DataLossError("the server opened no session") : status;
    }
    name_ = response.session();
    watcher_ = std::thread([this, reader = std::move(reader)] {
      reader->Finish();  // However it ends, the session is over.
      ended_ = true;
    });
    return absl::OkStatus();
  }

  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] bool ended() const override { return ended_; }

 private:
  grpc::ClientContext context_;
  std::string name_;
  std::atomic<bool> ended_ = false;
  std::thread watcher_;
};

std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // A request may write.
  // Without this, a new connection inherits the back-off of an old one to the same address.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace

struct Channel::Stub {
  Service service;
};

Channel::Channel(const std::string& address) : stub_(new Stub{Service(Dial(address))}) {}

Channel::~Channel() = default;

absl::StatusOr<v1::RunResponse> Channel::Run(const v1::RunRequest& request,
                                             absl::Time deadline) const {
  return Unary(stub_->service, &Service::Run, request, deadline);
}

absl::Status Channel::RunStream(Send<v1::RunStreamRequest> send,
                                Receive<v1::RunStreamResponse> receive, absl::Time deadline) const {
  grpc::ClientContext context;
  SetDeadline(context, deadline);
  const auto stream = stub_->service.RunStream(&context);
  WriteAll<v1::RunStreamRequest>(*stream, send);
  return ReadAll<v1::RunStreamResponse>(context, *stream, receive);
}

absl::StatusOr<v1::ExplainResponse> Channel::Explain(const v1::ExplainRequest& request,
                                                     absl::Time deadline) const {
  return Unary(stub_->service, &Service::Explain, request, deadline);
}

absl::StatusOr<v1::PutResponse> Channel::Put(Send<v1::PutRequest> send) const {
  grpc::ClientContext context;
  v1::PutResponse response;
  const auto writer = stub_->service.Put(&context, &response);
  WriteAll<v1::PutRequest>(*writer, send);
  if (const grpc::Status status = writer->Finish(); !status.ok()) return FromGrpc(status);
  return response;
}

absl::Status Channel::Download(const v1::DownloadRequest& request,
                               Receive<v1::DownloadResponse> receive, absl::Time deadline) const {
  grpc::ClientContext context;
  SetDeadline(context, deadline);
  const auto reader = stub_->service.Download(&context, request);
  return ReadAll<v1::DownloadResponse>(context, *reader, receive);
}

absl::StatusOr<v1::ViewResponse> Channel::View(const v1::ViewRequest& request) const {
  return Unary(stub_->service, &Service::View, request, absl::InfiniteFuture());
}

absl::Status Channel::Free(const v1::FreeRequest& request, absl::Time deadline) const {
  return Unary(stub_->service, &Service::Free, request, deadline).status();
}

absl::StatusOr<std::unique_ptr<Session>> Channel::OpenSession() const {
  auto call = std::make_unique<OpenCall>();
  if (absl::Status status = call->Start(stub_->service); !status.ok()) return status;
  return call;
}

absl::StatusOr<v1::GetStatusResponse> Channel::GetStatus(absl::Time deadline) const {
  return Unary(stub_->service, &Service::GetStatus, v1::GetStatusRequest(), deadline);
}

}  // namespace tilepool::client::internal
