#include "server/device/device.h"

#include "core/status.h"

namespace tilepool {

absl::Status Memory::Scatter(absl::Span<const ByteRange> ranges, const std::byte* bytes) {
  for (const ByteRange& range : ranges) {
    RETURN_IF_ERROR(Write(range.offset, absl::MakeSpan(bytes, range.size)));
    bytes += range.size;
  }
  return absl::OkStatus();
}

absl::Status Memory::Gather(absl::Span<const ByteRange> ranges, std::byte* bytes) const {
  for (const ByteRange& range : ranges) {
    RETURN_IF_ERROR(Read(range.offset, absl::MakeSpan(bytes, range.size)));
    bytes += range.size;
  }
  return absl::OkStatus();
}

}  // namespace tilepool
