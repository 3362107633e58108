// A request to run a formula, and its first step: finding its tensors, its device and its plan.

#ifndef SERVER_EXECUTION_COMPUTATION_H_
#define SERVER_EXECUTION_COMPUTATION_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/plan/request.h"
#include "server/programs/program_cache.h"
#include "server/teams/team.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// Nothing here is trusted. The text that it points to must outlive it, and the job made from it.
struct Computation {
  struct Resident {
    int input;  // Its position among the request's inputs.
    std::string_view handle;
  };

  FormulaText formula;
  // Of a resident input it has only the name. Any other tensor is dense, and is yet to be uploaded.
  Request request;
  std::vector<Resident> residents;  // In the order of the inputs.
  bool keep_all = false;
  std::vector<std::string_view> keep;
  std::string_view device;
  std::string_view session;

  // Of a function's call: the function, and the position of each input that the call gives.
  std::shared_ptr<const Function> function;
  std::vector<int> given;

  [[nodiscard]] int PositionOfGiven(int number) const { return function ? given[number] : number; }
  // The function's own array for an input that the call does not give, or null.
  [[nodiscard]] const Tensor* StoredArray(int input) const;
};

struct Resolution {
  Allotment* allotment = nullptr;
  std::optional<Reservation> visit;  // Among its device's requests.
  std::vector<Tensor> inputs;        // One for each input; only the resident ones have storage.
  Planned planned;
  std::vector<bool> kept;  // For each of the plan's outputs, whether it was asked to stay.
};

// Completes the resident inputs of `computation.request`, and plans it. It compiles none of its
// kernels. Only if it is to run are stored inputs loaded, and `inputs` set.
absl::StatusOr<Resolution> Resolve(Team& team, Computation& computation,
                                   ProgramCache::Purpose purpose, StillWanted still_wanted);

// Gives the inputs that are to be uploaded their storage.
absl::Status AllocateUploads(Resolution& resolution, StillWanted still_wanted);

}  // namespace tilepool

#endif  // SERVER_EXECUTION_COMPUTATION_H_
