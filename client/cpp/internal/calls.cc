#include "client/cpp/internal/calls.h"

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "client/cpp/internal/bytes.h"
#include "client/cpp/internal/channel.h"
#include "client/cpp/internal/computation.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/results.h"

namespace tilepool::client::internal {
namespace {

absl::StatusOr<Results> RunWhole(const Owners& owners, v1::Computation computation,
                                 absl::Time deadline) {
  v1::RunRequest request;
  *request.mutable_computation() = std::move(computation);
  const absl::StatusOr<v1::RunResponse> response =
      owners.connection->channel().Run(request, deadline);
  if (!response.ok()) return response.status();
  return owners.ResultsOf(response->results(), deadline);
}

// Writes `first`, and then the arrays that did not fit in it.
template <typename Request>
void WriteWithChunks(const Request& first, const decltype(Computation::deferred)& deferred,
                     Channel::Write<Request> write) {
  if (!write(first)) return;
  Request request;
  for (const auto& [name, bytes] : deferred) {
    request.mutable_chunk()->set_name(name);
    const bool open = SendChunks(bytes, [&](const absl::Cord& data) {
      request.mutable_chunk()->set_data(data);
      return write(request);
    });
    if (!open) return;
  }
}

// Makes a RunStream call, and passes on the responses other than progress.
absl::Status Converse(const Channel& channel, Computation computation, const RunOptions& options,
                      bool blocks, Channel::Receive<v1::RunStreamResponse> receive) {
  const Twice twice = TwiceOf(computation.message);
  v1::RunStreamRequest first;
  *first.mutable_start()->mutable_computation() = std::move(computation.message);
  first.mutable_start()->set_blocks(blocks);
  first.mutable_start()->set_progress(options.progress != nullptr);
  const auto send = [&](Channel::Write<v1::RunStreamRequest> write) {
    WriteWithChunks(first, computation.deferred, write);
  };
  const auto route = [&](v1::RunStreamResponse& response) {
    if (!response.has_progress()) return receive(response);
    if (options.progress) options.progress(response.progress());
    return absl::OkStatus();
  };
  return channel.RunStream(send, route, absl::Now() + options.timeout, twice);
}

absl::StatusOr<Results> RunInChunks(const Owners& owners, Computation computation,
                                    const RunOptions& options) {
  Results results;
  std::map<std::string, Assembly> assemblies;
  const auto receive = [&](const v1::RunStreamResponse& response) -> absl::Status {
    const v1::Result& result = response.result();
    if (response.has_chunk()) {
      const auto found = assemblies.find(response.chunk().name());
      if (found == assemblies.end()) return absl::DataLossError("the server sent a stray chunk");
      return found->second.Add(response.chunk().data());
    }
    if (result.has_tensor()) {
      results.emplace(result.name(), owners.TensorOf(result.tensor()));
    } else if (result.has_array()) {
      absl::StatusOr<Assembly> assembly = Assembly::Start(result.array());
      if (!assembly.ok()) return assembly.status();
      assemblies.emplace(result.name(), *std::move(assembly));
    }
    return absl::OkStatus();
  };
  absl::Status status = Converse(owners.connection->channel(), std::move(computation), options,
                                 /*blocks=*/false, receive);
  if (!status.ok()) return status;
  for (const auto& [name, assembly] : assemblies) {
    absl::StatusOr<Array> array = assembly.Finish();
    if (!array.ok()) return array.status();
    results.emplace(name, *std::move(array));
  }
  return results;
}

}  // namespace

absl::StatusOr<Results> Run(const std::shared_ptr<Connection>& connection, std::string_view formula,
                            const Inputs& inputs, const RunOptions& options,
                            const Compiled* function) {
  auto computation = Compose(*connection, formula, inputs, options, kChunkBytes);
  if (!computation.ok()) return computation.status();
  if (function != nullptr) computation->message.set_function(function->handle);
  RequestNumber number(*connection);
  computation->message.set_request_number(number.value());
  const Owners owners{.connection = connection,
                      .inputs = inputs,
                      .fixed = function != nullptr ? &function->residents : nullptr};
  absl::StatusOr<Results> results =
      computation->deferred.empty() && !options.progress
          ? RunWhole(owners, std::move(computation->message), absl::Now() + options.timeout)
          : RunInChunks(owners, *std::move(computation), options);
  if (results.ok()) number.MarkOwned();
  return results;
}

absl::Status Stream(Connection& connection, std::string_view formula, const Inputs& inputs,
                    const RunOptions& options, absl::FunctionRef<absl::Status(Block)> receive) {
  if (options.keep || !options.keep_only.empty()) {
    return absl::InvalidArgumentError("a stream cannot keep its results: use Run");
  }
  auto computation = Compose(connection, formula, inputs, options, kChunkBytes);
  if (!computation.ok()) return computation.status();
  const auto unpack = [&](const v1::RunStreamResponse& response) -> absl::Status {
    if (!response.has_block()) return absl::OkStatus();
    const v1::Block& block = response.block();
    absl::StatusOr<Array> array = FromMessage(block.array());
    if (!array.ok()) return array.status();
    return receive({.name = block.name(),
                    .origin = {block.origin().begin(), block.origin().end()},
                    .array = *std::move(array)});
  };
  return Converse(connection.channel(), *std::move(computation), options, /*blocks=*/true, unpack);
}

absl::StatusOr<Plan> Explain(Connection& connection, std::string_view formula, const Inputs& inputs,
                             const RunOptions& options) {
  auto computation = Compose(connection, formula, inputs, options, /*room=*/0);
  if (!computation.ok()) return computation.status();
  v1::ExplainRequest request;
  *request.mutable_computation() = std::move(computation->message);
  const auto response = connection.channel().Explain(request, absl::Now() + options.timeout);
  if (!response.ok()) return response.status();
  return FromMessage(response->plan());
}

absl::StatusOr<Plan> Tune(Connection& connection, std::string_view formula, const Inputs& inputs,
                          const RunOptions& options, absl::Duration budget) {
  auto computation = Compose(connection, formula, inputs, options, kChunkBytes);
  if (!computation.ok()) return computation.status();
  v1::TuneRequest first;
  *first.mutable_start()->mutable_computation() = std::move(computation->message);
  first.mutable_start()->set_seconds(absl::ToDoubleSeconds(budget));
  first.mutable_start()->set_progress(options.progress != nullptr);
  const auto send = [&](Channel::Write<v1::TuneRequest> write) {
    WriteWithChunks(first, computation->deferred, write);
  };
  absl::StatusOr<Plan> plan = absl::DataLossError("the server sent no plan");
  const auto receive = [&](const v1::TuneResponse& response) {
    if (response.has_plan()) plan = FromMessage(response.plan());
    if (response.has_progress() && options.progress) options.progress(response.progress());
    return absl::OkStatus();
  };
  absl::Status status = connection.channel().Tune(send, receive, absl::Now() + options.timeout);
  if (!status.ok()) return status;
  return plan;
}

absl::StatusOr<Plan> Profile(Connection& connection, std::string_view formula, const Inputs& inputs,
                             const RunOptions& options) {
  auto computation = Compose(connection, formula, inputs, options, kChunkBytes);
  if (!computation.ok()) return computation.status();
  v1::ProfileRequest first;
  *first.mutable_computation() = std::move(computation->message);
  const auto send = [&](Channel::Write<v1::ProfileRequest> write) {
    WriteWithChunks(first, computation->deferred, write);
  };
  const auto response = connection.channel().Profile(send, absl::Now() + options.timeout);
  if (!response.ok()) return response.status();
  return FromMessage(response->plan());
}

absl::StatusOr<std::shared_ptr<const Compiled>> Compile(
    const std::shared_ptr<Connection>& connection, std::string_view formula, const Inputs& inputs,
    const RunOptions& options) {
  auto computation = Compose(*connection, formula, inputs, options, kChunkBytes);
  if (!computation.ok()) return computation.status();
  RequestNumber number(*connection);
  v1::CompileRequest first;
  *first.mutable_computation() = std::move(computation->message);
  first.mutable_computation()->set_request_number(number.value());
  const auto send = [&](Channel::Write<v1::CompileRequest> write) {
    WriteWithChunks(first, computation->deferred, write);
  };
  const auto response = connection->channel().Compile(send, absl::Now() + options.timeout);
  if (!response.ok()) return response.status();
  number.MarkOwned();
  return std::make_shared<const Compiled>(connection, *response, inputs, options);
}

}  // namespace tilepool::client::internal
