#include "client/cpp/pool.h"

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/calls.h"
#include "client/cpp/internal/connection.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client {

absl::StatusOr<Pool> Pool::Connect(std::string_view address) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here sets a variable.
  const char* fallback = std::getenv("TILEPOOL_ADDRESS");
  if (address.empty() && fallback != nullptr) address = fallback;
  auto connection = internal::Connection::Open(std::string(address));
  if (!connection.ok()) return connection.status();
  return Pool(*std::move(connection));
}

absl::StatusOr<Value> Pool::Run(std::string_view formula, const Inputs& inputs,
                                const RunOptions& options) const {
  if (options.outputs.size() > 1) {
    return absl::InvalidArgumentError("Run returns one output: use RunAll for several");
  }
  absl::StatusOr<Results> results = RunAll(formula, inputs, options);
  if (!results.ok()) return results.status();
  if (results->empty()) return absl::DataLossError("the server sent no result");
  return std::move(results->begin()->second);
}

absl::StatusOr<Results> Pool::RunAll(std::string_view formula, const Inputs& inputs,
                                     const RunOptions& options) const {
  return internal::Run(connection_, formula, inputs, options);
}

absl::Status Pool::Stream(std::string_view formula, const Inputs& inputs, const RunOptions& options,
                          absl::FunctionRef<absl::Status(Block)> receive) const {
  return internal::Stream(*connection_, formula, inputs, options, receive);
}

absl::StatusOr<Plan> Pool::Explain(std::string_view formula, const Inputs& inputs,
                                   const RunOptions& options) const {
  return internal::Explain(*connection_, formula, inputs, options);
}

absl::StatusOr<Tensor> Pool::Put(const Value& value, const PutOptions& options) const {
  return internal::Put(connection_, value, options);
}

absl::StatusOr<PoolStatus> Pool::Status() const {
  connection_->Sweep();
  const auto response = connection_->channel().GetStatus(absl::InfiniteFuture());
  if (!response.ok()) return response.status();
  PoolStatus status = {.compilations = response->compilations(),
                       .memory_used = response->memory_used(),
                       .device_seconds = response->device_seconds()};
  for (const v1::Device& device : response->devices()) {
    status.devices.push_back(
        {.name = device.name(),
         .description = device.description(),
         .memory_limit = device.memory_limit(),
         .memory_used = device.memory_used(),
         .disabled_leaves = {device.disabled_leaves().begin(), device.disabled_leaves().end()}});
  }
  return status;
}

}  // namespace tilepool::client
