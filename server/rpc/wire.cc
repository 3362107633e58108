#include "server/rpc/wire.h"

#include <chrono>
#include <utility>

#include "core/status.h"
#include "grpcpp/impl/proto_utils.h"
#include "server/rpc/fields.h"

namespace tilepool {
namespace {

constexpr size_t kSmallBytes = size_t{16} << 10;

// A client's clock starts first, so it often cancels just before the deadline that the server has.
constexpr std::chrono::milliseconds kDeadlineSlack(10);

constexpr std::chrono::microseconds kPollInterval(100);

using Traits = grpc::SerializationTraits<Wire::Message>;

absl::Status Ended(const grpc::ServerContext& context) {
  return std::chrono::system_clock::now() + kDeadlineSlack >= context.deadline()
             ? absl::DeadlineExceededError("the call's deadline passed")
             : absl::CancelledError("the call was cancelled");
}

}  // namespace

bool Wire::Receive(Message& message) {
  grpc::ByteBuffer bytes;
  next_check_ = {};
  if (!refusal_.ok() || !stream_.Read(&bytes)) return false;
  next_check_ = std::chrono::steady_clock::now() + kPollInterval;
  refusal_ = Parse(bytes, message);
  has_received_ = true;
  return refusal_.ok();
}

absl::Status Wire::Parse(grpc::ByteBuffer& bytes, Message& message) {
  latest_fields_.reset();
  if (bytes.Length() > kSmallBytes) {
    grpc::ProtoBufferReader reader(&bytes);
    ASSIGN_OR_RETURN(Reservation fields, ReserveFields(reader, *message.GetDescriptor(), fields_));
    (has_received_ ? latest_fields_ : first_fields_).emplace(std::move(fields));
  }
  if (Traits::Deserialize(&bytes, &message).ok()) return absl::OkStatus();
  return Invalid("the message is no %s, or has text that is not UTF-8",
                 message.GetDescriptor()->name());
}

absl::Status Wire::Send(const Message& message) { return Write(message, false); }

absl::Status Wire::Respond(const Message& message) { return Write(message, true); }

absl::Status Wire::Write(const Message& message, bool may_wait_for_status) {
  grpc::ByteBuffer bytes;
  if (bool is_own = false; !Traits::Serialize(message, &bytes, &is_own).ok()) {
    return absl::InternalError("a response could not be serialized");
  }
  grpc::WriteOptions options;
  if (may_wait_for_status && bytes.Length() <= kSmallBytes) options.set_last_message();
  // The message may refer to a tensor, which is locked only until this returns.
  if (!may_wait_for_status) options.set_write_through();
  return stream_.Write(bytes, options) ? absl::OkStatus() : Ended(context_);
}

absl::Status Wire::Poll() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check_) return refusal_;
  RETURN_IF_ERROR(Check());
  next_check_ = now + kPollInterval;
  return absl::OkStatus();
}

absl::Status Wire::Check() const {
  RETURN_IF_ERROR(refusal_);
  return context_.IsCancelled() ? Ended(context_) : absl::OkStatus();
}

}  // namespace tilepool
