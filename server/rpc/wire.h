// The messages of one call that has been let in.

#ifndef SERVER_RPC_WIRE_H_
#define SERVER_RPC_WIRE_H_

#include <chrono>
#include <optional>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/sync_stream.h"
#include "server/resources/budget.h"

namespace tilepool {

// Every method is served as a stream of bytes both ways, so nothing is parsed for a caller who has
// no token, or before it is known to fit the team's limits.
class Wire {
 public:
  using Message = google::protobuf::Message;
  using Stream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

  Wire(grpc::ServerContext& context, Stream& stream, Budget& fields)
      : context_(context), stream_(stream), fields_(fields) {}

  // False at the stream's end, and on failure.
  bool Receive(Message& message);

  // Waits while the client is behind.
  absl::Status Send(const Message& message);

  // The same for a call's only response. A small one leaves later, together with the status.
  absl::Status Respond(const Message& message);

  // Fails once the call is cancelled or past its deadline, or a message was refused.
  [[nodiscard]] absl::Status Check() const;
  // The same, but it may be a tenth of a millisecond late: asking gRPC takes a system call.
  [[nodiscard]] absl::Status Poll();

 private:
  absl::Status Parse(grpc::ByteBuffer& bytes, Message& message);
  absl::Status Write(const Message& message, bool may_wait_for_status);

  grpc::ServerContext& context_;
  Stream& stream_;
  Budget& fields_;
  // A handler keeps its first message, and of the others only the latest.
  bool has_received_ = false;
  std::optional<Reservation> first_fields_;
  std::optional<Reservation> latest_fields_;
  absl::Status refusal_;
  std::chrono::steady_clock::time_point next_check_;
};

}  // namespace tilepool

#endif  // SERVER_RPC_WIRE_H_
