// What ties a request that is under way to its session.

#ifndef SERVER_TENSORS_NEW_HANDLES_H_
#define SERVER_TENSORS_NEW_HANDLES_H_

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/resources/still_wanted.h"
#include "server/tensors/session.h"
#include "server/tensors/tensor.h"
#include "server/tensors/tensor_store.h"

namespace tilepool {

// The handles that one request makes. They are of no use unless they reach its client, so they are
// dropped with this object if it is not committed.
class NewHandles {
 public:
  // The store and the session's text must outlive it.
  NewHandles(TensorStore& store, std::string_view session, RequestNumber request = 0);
  NewHandles(const NewHandles&) = delete;
  NewHandles& operator=(const NewHandles&) = delete;
  ~NewHandles();

  // Fails once the client has abandoned the request.
  [[nodiscard]] absl::Status CheckWanted() const;

  // As TensorStore's.
  absl::StatusOr<std::string> Add(Resident tensor, std::string_view version = "");
  absl::StatusOr<std::string> Add(std::shared_ptr<const Function> function);

  // The request's last step.
  absl::Status Commit(StillWanted still_wanted);

 private:
  TensorStore& store_;
  const std::string_view session_;
  const RequestNumber request_;
  std::atomic<bool> is_abandoned_ = false;
  std::vector<std::string> handles_;
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_NEW_HANDLES_H_
