// A formula, its inputs and its options, as a message.

#ifndef CLIENT_CPP_INTERNAL_COMPUTATION_H_
#define CLIENT_CPP_INTERNAL_COMPUTATION_H_

#include <cstddef>
#include <optional>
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

// Arrays go inside the message until they would pass `room` bytes. It waits for the requests that
// were submitted, and so for the futures among the inputs.
absl::StatusOr<Computation> Compose(Connection& connection, std::string_view formula,
                                    const Inputs& inputs, const RunOptions& options, size_t room);

// The same without waiting. A future's input has a promise, until KeepPromise is called for it.
absl::StatusOr<Computation> ComposeAtOnce(Connection& connection, std::string_view formula,
                                          const Inputs& inputs, const RunOptions& options,
                                          size_t room);

// What a future or a promise stands for.
std::optional<Promise> PromiseIn(const Input& input);

// Waits for the promised tensor, and gives `message` its handle.
absl::Status KeepPromise(const Promise& promise, v1::Input& message);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_COMPUTATION_H_
