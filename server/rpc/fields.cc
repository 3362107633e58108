#include "server/rpc/fields.h"

#include <optional>
#include <utility>

#include "core/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "server/resources/overload.h"

namespace tilepool {
namespace {

using ::google::protobuf::Descriptor;
using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::internal::WireFormatLite;
using ::google::protobuf::io::CodedInputStream;

// Reads to the stream's limit, or until there are too many. Returns whether the bytes made sense.
bool Count(CodedInputStream& input, const Descriptor& type, int64_t& count) {
  while (const uint32_t tag = input.ReadTag()) {
    if (++count > kMostFieldsInMessage) return true;
    const WireFormatLite::WireType wire_type = WireFormatLite::GetTagWireType(tag);
    if (wire_type == WireFormatLite::WIRETYPE_START_GROUP) return false;
    if (wire_type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (!WireFormatLite::SkipField(&input, tag)) return false;
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    const FieldDescriptor* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    if (field != nullptr && field->message_type() != nullptr) {
      const CodedInputStream::Limit outer = input.PushLimit(length);
      if (!Count(input, *field->message_type(), count)) return false;
      input.PopLimit(outer);
      continue;
    }
    if (field != nullptr && field->is_packable()) count += length / 8;
    if (!input.Skip(length)) return false;
  }
  return input.ConsumedEntireMessage();
}

}  // namespace

absl::StatusOr<Reservation> ReserveFields(google::protobuf::io::ZeroCopyInputStream& bytes,
                                          const Descriptor& type, Budget& budget) {
  CodedInputStream input(&bytes);
  int64_t count = 0;
  const bool is_sound = Count(input, type, count);
  if (count > kMostFieldsInMessage) {
    return Invalid("a %s has more than the limit of %d fields", type.name(), kMostFieldsInMessage);
  }
  if (!is_sound) return Invalid("the message is no %s", type.name());
  if (std::optional<Reservation> fields = budget.Reserve(count)) return *std::move(fields);
  return Overloaded(absl::StrFormat(
      "the team's calls under way have reached their limit of %d fields", budget.limit()));
}

}  // namespace tilepool
