#include "client/cpp/pool.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/internal/calls.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/internal/pipeline.h"
#include "client/cpp/internal/results.h"
#include "client/cpp/internal/tensor_calls.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client {
namespace {

// A Team and a GetStatusResponse have these fields in common, and so do their structs.
template <typename Status>
Status UseIn(const auto& message) {
  Status status = {.compilations = message.compilations(),
                   .memory_used = message.memory_used(),
                   .device_seconds = message.device_seconds(),
                   .stored_bytes = message.stored_bytes()};
  for (const v1::Device& device : message.devices()) {
    status.devices.push_back(
        {.name = device.name(),
         .description = device.description(),
         .memory_limit = device.memory_limit(),
         .memory_used = device.memory_used(),
         .disabled_leaves = {device.disabled_leaves().begin(), device.disabled_leaves().end()}});
  }
  return status;
}

}  // namespace

Pool::Pool(std::shared_ptr<internal::Connection> connection)
    : connection_(std::move(connection)),
      pipeline_(std::make_shared<internal::Pipeline>(connection_)) {}

absl::StatusOr<Pool> Pool::Connect(std::string_view address, const ConnectOptions& options) {
  absl::StatusOr<internal::Endpoint> endpoint = internal::FindEndpoint(address, options);
  if (!endpoint.ok()) return endpoint.status();
  auto connection = internal::Connection::Open(*std::move(endpoint));
  if (!connection.ok()) return connection.status();
  return Pool(*std::move(connection));
}

absl::StatusOr<Value> Pool::Run(std::string_view formula, const Inputs& inputs,
                                const RunOptions& options) const {
  if (options.outputs.size() > 1) {
    return absl::InvalidArgumentError("Run returns one output: use RunAll for several");
  }
  return internal::OnlyResult(RunAll(formula, inputs, options));
}

absl::StatusOr<Results> Pool::RunAll(std::string_view formula, const Inputs& inputs,
                                     const RunOptions& options) const {
  return internal::Run(connection_, formula, inputs, options);
}

absl::StatusOr<Future> Pool::Submit(std::string_view formula, const Inputs& inputs,
                                    const RunOptions& options) const {
  return pipeline_->Submit(formula, inputs, options);
}

absl::StatusOr<Function> Pool::Compile(std::string_view formula, const Inputs& inputs,
                                       const RunOptions& options) const {
  auto compiled = internal::Compile(connection_, formula, inputs, options);
  if (!compiled.ok()) return compiled.status();
  return Function(*std::move(compiled), pipeline_);
}

absl::Status Pool::Stream(std::string_view formula, const Inputs& inputs, const RunOptions& options,
                          absl::FunctionRef<absl::Status(Block)> receive) const {
  return internal::Stream(*connection_, formula, inputs, options, receive);
}

absl::StatusOr<Plan> Pool::Explain(std::string_view formula, const Inputs& inputs,
                                   const RunOptions& options) const {
  return internal::Explain(*connection_, formula, inputs, options);
}

absl::StatusOr<Plan> Pool::Profile(std::string_view formula, const Inputs& inputs,
                                   const RunOptions& options) const {
  return internal::Profile(*connection_, formula, inputs, options);
}

absl::StatusOr<Plan> Pool::Tune(std::string_view formula, const Inputs& inputs,
                                const RunOptions& options, absl::Duration budget) const {
  return internal::Tune(*connection_, formula, inputs, options, budget);
}

absl::StatusOr<Tensor> Pool::Put(const Value& value, const PutOptions& options) const {
  return internal::Put(connection_, value, options);
}

absl::StatusOr<Tensor> Pool::Get(std::string_view name) const {
  return internal::Get(connection_, name);
}

absl::StatusOr<std::map<std::string, Tensor>> Pool::Load(const std::filesystem::path& path,
                                                         const LoadOptions& options) const {
  return internal::Load(connection_, path, options);
}

absl::Status Pool::Save(const std::vector<std::string>& names) const {
  return internal::Save(*connection_, names);
}

absl::StatusOr<Tensor> Pool::Restore(std::string_view name) const {
  return internal::Restore(connection_, name);
}

absl::StatusOr<std::vector<std::string>> Pool::Names() const {
  return internal::ListNames(*connection_);
}

absl::StatusOr<PoolStatus> Pool::Status() const {
  connection_->Sweep(absl::Minutes(1));
  const auto response = connection_->channel().GetStatus(absl::InfiniteFuture());
  if (!response.ok()) return response.status();
  auto status = UseIn<PoolStatus>(*response);
  status.team = response->team();
  for (const v1::Team& message : response->teams()) {
    TeamStatus& team = status.teams.emplace_back(UseIn<TeamStatus>(message));
    team.name = message.name();
    team.weight = message.weight();
    team.requests = message.requests();
  }
  return status;
}

}  // namespace tilepool::client
