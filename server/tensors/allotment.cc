#include "server/tensors/allotment.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "server/resources/byte_size.h"

namespace tilepool {

int64_t Allotment::room() const {
  return std::max<int64_t>(0, std::min(memory_.left(), device_.memory().left()) + copies_.bytes());
}

std::optional<Reservation> Allotment::TryToReserve(int64_t bytes, Need need) {
  constexpr int kMostAttempts = 16;  // Another request may take the room that this one has made.
  for (int attempt = 0;; ++attempt) {
    std::optional<Reservation> reservation = memory_.Reserve(bytes);
    if (reservation || attempt == kMostAttempts || !reclaim_(*this, bytes, need))
      return reservation;
  }
}

absl::StatusOr<Reservation> Allotment::Reserve(int64_t bytes, std::string_view purpose) {
  if (std::optional<Reservation> reservation = TryToReserve(bytes, Need::kEssential))
    return *std::move(reservation);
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
