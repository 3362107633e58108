// The results of a submitted request, before they are ready.
#ifndef CLIENT_CPP_FUTURE_H_
#define CLIENT_CPP_FUTURE_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "client/cpp/array.h"
#include "client/cpp/tensor.h"

namespace tilepool::client {

namespace internal {
class Outcome;
}  // namespace internal

using Value = std::variant<Array, Tensor>;
using Results = std::map<std::string, Value>;

struct Promise;

// Copies refer to the same request, which runs even if they are all destroyed. Thread-safe.
//
// If its results are kept, one can be an input of a later request before it is ready:
// `future["y"]`, or the future itself if it has only one. That request fails if this one does.
class Future {
 public:
  // These wait, and return what Run and RunAll would.
  [[nodiscard]] absl::StatusOr<Value> Get() const;
  [[nodiscard]] absl::StatusOr<Results> GetAll() const;

  [[nodiscard]] bool done() const;

  // Unless it is done, stops the request, and returns true. Its writes then happen wholly or not
  // at all, and its result is CANCELLED.
  bool Cancel() const;  // NOLINT(modernize-use-nodiscard): few callers care.

  Promise operator[](std::string name) const;

 private:
  friend class internal::Outcome;

  explicit Future(std::shared_ptr<internal::Outcome> outcome) : outcome_(std::move(outcome)) {}

  std::shared_ptr<internal::Outcome> outcome_;
};

// One result of a future. With no name, it is the only one.
struct Promise {
  Future future;
  std::string name;
};

}  // namespace tilepool::client

#endif  // CLIENT_CPP_FUTURE_H_
