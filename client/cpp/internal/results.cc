#include "client/cpp/internal/results.h"

#include <optional>
#include <utility>
#include <variant>

#include "client/cpp/internal/bytes.h"
#include "client/cpp/internal/computation.h"
#include "client/cpp/internal/outcome.h"
#include "client/cpp/internal/resident.h"

namespace tilepool::client::internal {
namespace {

std::optional<Tensor> ResidentIn(const Input& input) {
  if (const auto* tensor = std::get_if<Tensor>(&input)) return *tensor;
  const std::optional<Promise> promise = PromiseIn(input);
  if (!promise) return std::nullopt;
  const absl::StatusOr<Value> value = Outcome::Of(promise->future).ValueOf(promise->name);
  const auto* tensor = value.ok() ? std::get_if<Tensor>(&*value) : nullptr;
  return tensor != nullptr ? std::optional(*tensor) : std::nullopt;
}

}  // namespace

Tensor Owners::TensorOf(const v1::Tensor& message) const {
  for (const Inputs* list : {&inputs, fixed}) {
    if (list == nullptr) continue;
    for (const auto& [name, input] : *list) {
      const std::optional<Tensor> tensor = ResidentIn(input);
      if (tensor && Resident::Of(*tensor).handle() == message.handle()) return *tensor;
    }
  }
  return Resident::Adopt(connection, message);
}

absl::StatusOr<Results> Owners::ResultsOf(
    const google::protobuf::RepeatedPtrField<v1::Result>& messages, absl::Time deadline) const {
  // Every handle gets its owner first, so that it is freed even if a download fails.
  Results results;
  for (const v1::Result& result : messages) {
    if (result.has_array()) continue;
    const v1::Tensor& tensor = result.has_tensor() ? result.tensor() : result.oversized();
    results.emplace(result.name(), TensorOf(tensor));
  }
  for (const v1::Result& result : messages) {
    if (result.has_tensor()) continue;
    absl::StatusOr<Array> array =
        result.has_array()
            ? FromMessage(result.array())
            : Resident::Of(std::get<Tensor>(results.at(result.name()))).Download(deadline);
    if (!array.ok()) return array.status();
    results.insert_or_assign(result.name(), *std::move(array));
  }
  return results;
}

absl::StatusOr<Value> OnlyResult(absl::StatusOr<Results> results) {
  if (!results.ok()) return results.status();
  if (results->empty()) return absl::DataLossError("the server sent no result");
  return std::move(results->begin()->second);
}

}  // namespace tilepool::client::internal
