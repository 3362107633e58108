// A formula, its inputs and its options, as a message.

#ifndef CLIENT_CPP_INTERNAL_COMPUTATION_H_
#define CLIENT_CPP_INTERNAL_COMPUTATION_H_

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/request.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

struct Computation {
  v1::Computation message;
  // The names and bytes of the arrays that did not fit the message. They point into the inputs.
  std::vector<std::pair<std::string_view, std::string_view>> deferred;
};

// Arrays go inside the message until they would pass `room` bytes.
absl::StatusOr<Computation> Compose(Connection& connection, std::string_view formula,
                                    const Inputs& inputs, const RunOptions& options, size_t room);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_COMPUTATION_H_
