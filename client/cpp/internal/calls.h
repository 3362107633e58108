// The conversations behind Pool's methods for formulas, which pool.h describes.

#ifndef CLIENT_CPP_INTERNAL_CALLS_H_
#define CLIENT_CPP_INTERNAL_CALLS_H_

#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/compiled.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/plan.h"
#include "client/cpp/request.h"

namespace tilepool::client::internal {

// Takes one unary call when the inputs are small, and otherwise a stream. The call of a
// `function` has no formula, and only that function's options.
absl::StatusOr<Results> Run(const std::shared_ptr<Connection>& connection, std::string_view formula,
                            const Inputs& inputs, const RunOptions& options,
                            const Compiled* function = nullptr);

absl::Status Stream(Connection& connection, std::string_view formula, const Inputs& inputs,
                    const RunOptions& options, absl::FunctionRef<absl::Status(Block)> receive);

absl::StatusOr<Plan> Explain(Connection& connection, std::string_view formula, const Inputs& inputs,
                             const RunOptions& options);

absl::StatusOr<Plan> Tune(Connection& connection, std::string_view formula, const Inputs& inputs,
                          const RunOptions& options, absl::Duration budget);

absl::StatusOr<Plan> Profile(Connection& connection, std::string_view formula, const Inputs& inputs,
                             const RunOptions& options);

absl::StatusOr<std::shared_ptr<const Compiled>> Compile(
    const std::shared_ptr<Connection>& connection, std::string_view formula, const Inputs& inputs,
    const RunOptions& options);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_CALLS_H_
