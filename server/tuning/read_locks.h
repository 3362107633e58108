// Keeps writers away from a computation's resident inputs, while it is rehearsed.
#ifndef SERVER_TUNING_READ_LOCKS_H_
#define SERVER_TUNING_READ_LOCKS_H_

#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "server/execution/computation.h"

namespace tilepool {

// Queues from its construction. It keeps references to its arguments.
class ReadLocks {
 public:
  ReadLocks(Team& team, const Computation& computation, const Resolution& resolution)
      : computation_(computation),
        inputs_(resolution.inputs),
        ticket_(team.storage_locks(), Claims()) {}

  // Also fails if an input is damaged.
  absl::Status Wait(StillWanted still_wanted) {
    RETURN_IF_ERROR(ticket_.Wait(still_wanted));
    for (const auto& [input, handle] : computation_.residents) {
      RETURN_IF_ERROR(CheckIntact(*inputs_[input].storage,
                                  absl::StrCat("input ", computation_.request.inputs[input].name)));
    }
    return absl::OkStatus();
  }

 private:
  [[nodiscard]] std::vector<LockTable::Claim> Claims() const {
    std::vector<LockTable::Claim> claims;
    claims.reserve(computation_.residents.size());
    for (const auto& [input, handle] : computation_.residents)
      claims.push_back({.lock = &inputs_[input].storage->lock, .exclusive = false});
    return claims;
  }

  const Computation& computation_;
  const std::vector<Tensor>& inputs_;
  LockTable::Ticket ticket_;
};

}  // namespace tilepool

#endif  // SERVER_TUNING_READ_LOCKS_H_
