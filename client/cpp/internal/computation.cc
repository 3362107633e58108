#include "client/cpp/internal/computation.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/internal/bytes.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/outcome.h"
#include "client/cpp/internal/resident.h"

namespace tilepool::client::internal {
namespace {

void SetOptions(const RunOptions& options, v1::Computation& message) {
  if (options.space != Space()) *message.mutable_space() = ToMessage(options.space);
  if (options.partitioning) *message.mutable_partitioning() = ToMessage(*options.partitioning);
  for (const auto& [name, partitioning] : options.partitionings) {
    (*message.mutable_partitionings())[name] = ToMessage(partitioning);
  }
  for (const std::string& name : options.outputs) {
    // A kept result that was named twice would have two owners.
    if (!absl::c_linear_search(message.outputs(), name)) message.add_outputs(name);
  }
  message.set_keep_all(options.keep);
  message.mutable_keep()->Assign(options.keep_only.begin(), options.keep_only.end());
  message.set_device(options.device);
  message.set_tf32(options.tf32);
}

}  // namespace

std::optional<Promise> PromiseIn(const Input& input) {
  if (const auto* future = std::get_if<Future>(&input)) return Promise{.future = *future};
  const auto* promise = std::get_if<Promise>(&input);
  return promise != nullptr ? std::optional(*promise) : std::nullopt;
}

absl::Status KeepPromise(const Promise& promise, v1::Input& message) {
  const absl::StatusOr<Value> value = Outcome::Of(promise.future).ValueOf(promise.name);
  if (!value.ok()) return value.status();
  const auto* tensor = std::get_if<Tensor>(&*value);
  if (tensor == nullptr)
    return absl::InvalidArgumentError(absl::StrCat(
        "input ", message.name(), " is a result of an earlier request that was not kept"));
  message.set_handle(Resident::Of(*tensor).handle());
  return absl::OkStatus();
}

absl::StatusOr<Computation> Compose(Connection& connection, std::string_view formula,
                                    const Inputs& inputs, const RunOptions& options, size_t room) {
  if (absl::Status status = connection.AwaitSubmitted(options.timeout); !status.ok()) return status;
  absl::StatusOr<Computation> computation =
      ComposeAtOnce(connection, formula, inputs, options, room);
  for (int i = 0; computation.ok() && i < computation->message.inputs_size(); ++i) {
    const std::optional<Promise> promise = PromiseIn(inputs[i].second);
    if (!promise) continue;
    if (absl::Status status = KeepPromise(*promise, *computation->message.mutable_inputs(i));
        !status.ok())
      return status;
  }
  return computation;
}

absl::StatusOr<Computation> ComposeAtOnce(Connection& connection, std::string_view formula,
                                          const Inputs& inputs, const RunOptions& options,
                                          size_t room) {
  absl::StatusOr<std::string> session = connection.PrepareAtOnce(options.timeout);
  if (!session.ok()) return session.status();
  Computation computation;
  computation.message.set_formula(formula);
  computation.message.set_session(*std::move(session));
  SetOptions(options, computation.message);

  for (const auto& [name, value] : inputs) {
    v1::Input& input = *computation.message.add_inputs();
    input.set_name(name);
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      input.set_handle(Resident::Of(*tensor).handle());
    } else if (const auto* real = std::get_if<double>(&value)) {
      input.set_real(*real);
    } else if (const auto* integer = std::get_if<int64_t>(&value)) {
      input.set_integer(*integer);
    } else if (const auto* large = std::get_if<Unsigned>(&value)) {
      input.set_large_integer(large->value);
    } else if (const auto* condition = std::get_if<bool>(&value)) {
      input.set_condition(*condition);
    } else if (const std::optional<Promise> promise = PromiseIn(value)) {
      const Outcome& earlier = Outcome::Of(promise->future);
      if (!earlier.IsFrom(connection))
        return absl::InvalidArgumentError(
            absl::StrCat("input ", name, " is a future of another pool"));
      input.mutable_promise()->set_request_number(earlier.number());
      input.mutable_promise()->set_name(promise->name);
    } else {
      const auto& array = std::get<Array>(value);
      if (absl::Status status = Describe(array, name, *input.mutable_array()); !status.ok()) {
        return status;
      }
      if (const std::string_view data = DataOf(array); data.size() <= room) {
        input.mutable_array()->set_data(data);
        room -= data.size();
      } else {
        computation.deferred.emplace_back(name, data);
      }
    }
  }
  return computation;
}

}  // namespace tilepool::client::internal
