// Climbs from a request's default plan to faster ones.

#ifndef SERVER_TUNING_SEARCH_H_
#define SERVER_TUNING_SEARCH_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/plan/tuning.h"
#include "server/device/device.h"
#include "server/programs/program.h"

namespace tilepool {

struct Candidate {
  Tuning tuning;
  std::shared_ptr<const Program> program;
};

// Replaces `best` by a tuning if that is right and faster, and says whether it did. Its error ends
// the search.
using Challenge = absl::FunctionRef<absl::StatusOr<bool>(Tuning tuning)>;

// Tries the neighbours of `best` until none wins. Statements that have the same kernel, as a
// model's layers do, move together, and the costliest go first.
absl::Status Climb(const Device& device, const Candidate& best, Challenge challenge);

}  // namespace tilepool

#endif  // SERVER_TUNING_SEARCH_H_
