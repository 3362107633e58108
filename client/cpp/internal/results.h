// Gives the results of a request their owners.
#ifndef CLIENT_CPP_INTERNAL_RESULTS_H_
#define CLIENT_CPP_INTERNAL_RESULTS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/request.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

// A handle has one owner, so a result that is a resident input is a copy of that input.
struct Owners {
  const std::shared_ptr<Connection>& connection;
  const Inputs& inputs;           // Any futures among them are done.
  const Inputs* fixed = nullptr;  // Those of the function that was called.

  [[nodiscard]] Tensor TensorOf(const v1::Tensor& message) const;
  // Downloads those that are oversized.
  [[nodiscard]] absl::StatusOr<Results> ResultsOf(
      const google::protobuf::RepeatedPtrField<v1::Result>& messages, absl::Time deadline) const;
};

// The one result of a request that has only one.
absl::StatusOr<Value> OnlyResult(absl::StatusOr<Results> results);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_RESULTS_H_
