#include "server/pool/memory_budget.h"

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "server/pool/byte_size.h"

namespace tilepool {

Reservation Reservation::Split(int64_t bytes) {
  CHECK_LE(bytes, bytes_);
  bytes_ -= bytes;
  return {used_, bytes};
}

absl::StatusOr<Reservation> MemoryBudget::Reserve(int64_t bytes, std::string_view purpose) {
  int64_t used = used_;
  while (bytes <= limit_ - used) {
    if (used_.compare_exchange_weak(used, used + bytes)) return Reservation(used_, bytes);
  }
  return absl::ResourceExhaustedError(absl::StrFormat(
      "%s needs %s of memory, but %s has %s free, of a limit of %s", purpose, DescribeBytes(bytes),
      owner_, DescribeBytes(limit_ - used), DescribeBytes(limit_)));
}

}  // namespace tilepool
