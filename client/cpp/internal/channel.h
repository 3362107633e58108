// The service's methods over one gRPC channel. Nothing else in the client includes gRPC.

#ifndef CLIENT_CPP_INTERNAL_CHANNEL_H_
#define CLIENT_CPP_INTERNAL_CHANNEL_H_

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/endpoint.h"
#include "client/cpp/internal/retry.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

// An OpenSession call, which stays open for as long as this object and its connection do.
class HoldingCall {
 public:
  virtual ~HoldingCall() = default;

  [[nodiscard]] virtual const std::string& session() const = 0;
  [[nodiscard]] virtual bool is_over() const = 0;
};

// Thread-safe. A call that is refused for overload, or by a server that drains, is tried again.
class Channel {
 public:
  // Sends a message, and returns false if the call is already over.
  template <typename Request>
  using Write = absl::FunctionRef<bool(const Request&)>;
  // Writes all of a call's messages, once for each attempt.
  template <typename Request>
  using Send = absl::FunctionRef<void(Write<Request>)>;
  // Takes one message. An error cancels the call, and becomes its result.
  template <typename Response>
  using Receive = absl::FunctionRef<absl::Status(Response&)>;

  explicit Channel(const Endpoint& endpoint);
  ~Channel();

  [[nodiscard]] absl::StatusOr<v1::RunResponse> Run(const v1::RunRequest& request,
                                                    absl::Time deadline) const;
  [[nodiscard]] absl::Status RunStream(Send<v1::RunStreamRequest> send,
                                       Receive<v1::RunStreamResponse> receive, absl::Time deadline,
                                       Twice twice) const;
  // `send` runs on another thread, until it returns. It is told when the server has ended the call.
  // Another attempt is to send again what has no outcome.
  [[nodiscard]] absl::Status Submit(
      absl::FunctionRef<void(Write<v1::SubmitRequest>, const std::stop_token&)> send,
      Receive<v1::SubmitResponse> receive, absl::FunctionRef<Twice()> of_unanswered) const;
  [[nodiscard]] absl::StatusOr<v1::CompileResponse> Compile(Send<v1::CompileRequest> send,
                                                            absl::Time deadline) const;
  [[nodiscard]] absl::StatusOr<v1::ProfileResponse> Profile(Send<v1::ProfileRequest> send,
                                                            absl::Time deadline) const;
  [[nodiscard]] absl::StatusOr<v1::ExplainResponse> Explain(const v1::ExplainRequest& request,
                                                            absl::Time deadline) const;
  [[nodiscard]] absl::Status Tune(Send<v1::TuneRequest> send, Receive<v1::TuneResponse> receive,
                                  absl::Time deadline) const;
  [[nodiscard]] absl::StatusOr<v1::PutResponse> Put(Send<v1::PutRequest> send) const;
  [[nodiscard]] absl::Status Download(const v1::DownloadRequest& request,
                                      Receive<v1::DownloadResponse> receive,
                                      absl::Time deadline) const;
  [[nodiscard]] absl::StatusOr<v1::ViewResponse> View(const v1::ViewRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::GetTensorResponse> GetTensor(
      const v1::GetTensorRequest& request) const;
  [[nodiscard]] absl::Status Save(const v1::SaveRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::RestoreResponse> Restore(
      const v1::RestoreRequest& request) const;
  [[nodiscard]] absl::StatusOr<v1::ListTensorsResponse> ListTensors(
      const v1::ListTensorsRequest& request) const;
  [[nodiscard]] absl::Status Free(const v1::FreeRequest& request, absl::Time deadline) const;
  [[nodiscard]] absl::StatusOr<std::unique_ptr<HoldingCall>> OpenSession(
      std::string_view resumed, const std::stop_token& stop) const;
  [[nodiscard]] absl::Status CloseSession(const v1::CloseSessionRequest& request,
                                          absl::Time deadline) const;
  [[nodiscard]] absl::StatusOr<v1::GetStatusResponse> GetStatus(absl::Time deadline) const;

 private:
  class Stub;

  std::unique_ptr<Stub> stub_;
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_CHANNEL_H_
