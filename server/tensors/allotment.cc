#include "server/tensors/allotment.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "server/resources/byte_size.h"

namespace tilepool {

int64_t Allotment::room() const {
  return std::max<int64_t>(0, std::min(memory_.left(), device_.memory().left()));
}

absl::StatusOr<Reservation> Allotment::Reserve(int64_t bytes, std::string_view purpose) {
  const auto take = [&] { return memory_.Reserve(bytes); };
  if (std::optional<Reservation> reservation = take()) return *std::move(reservation);
  if (reclaim_(*this, bytes)) {
    if (std::optional<Reservation> reservation = take()) return *std::move(reservation);
  }
  const Budget& whole = device_.memory();
  const std::string free = DescribeBytes(room());
  const std::string cause =
      memory_.limit() < whole.limit() && memory_.left() <= whole.left()
          ? absl::StrFormat("team %s has %s free on %s, of a quota of %s", team_, free, name(),
                            DescribeBytes(memory_.limit()))
          : absl::StrFormat("%s has %s free, of a limit of %s", name(), free,
                            DescribeBytes(whole.limit()));
  return absl::ResourceExhaustedError(
      absl::StrFormat("%s needs %s of memory, but %s", purpose, DescribeBytes(bytes), cause));
}

}  // namespace tilepool
