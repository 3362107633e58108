#include "server/rpc/decode.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "server/execution/compilation.h"
#include "server/messages/enums.h"
#include "server/messages/partitioning.h"

namespace tilepool {
namespace {

using ::google::protobuf::RepeatedPtrField;

absl::Status AddInput(const v1::Input& message, Computation& computation) {
  const auto position = static_cast<int>(computation.request.inputs.size());
  Input& input = computation.request.inputs.emplace_back(message.name());
  if (message.has_array()) {
    ASSIGN_OR_RETURN(input.value, DecodeType(message.array()));
  } else if (message.has_handle()) {
    computation.residents.push_back({.input = position, .handle = message.handle()});
  } else if (message.has_real()) {
    input.value = Scalar(message.real());
  } else if (message.has_integer()) {
    input.value = Scalar(message.integer());
  } else if (message.has_large_integer()) {
    const uint64_t number = message.large_integer();
    input.value = std::in_range<int64_t>(number) ? Scalar(static_cast<int64_t>(number)) : number;
  } else if (message.has_condition()) {
    input.value = Scalar(message.condition());
  } else if (message.has_promise()) {
    return Invalid("it is a promise, which only a Submit can keep");
  } else {
    return Invalid("it has no value");
  }
  return absl::OkStatus();
}

absl::StatusOr<Computation> DecodeFields(const v1::Computation& message) {
  Computation computation{.formula = message.formula(),
                          .keep_all = message.keep_all(),
                          .keep = {message.keep().begin(), message.keep().end()},
                          .device = message.device(),
                          .session = message.session()};
  if (message.inputs_size() > kMostInputs) {
    return Invalid("there are %d inputs, and the limit is %d", message.inputs_size(), kMostInputs);
  }
  Request& request = computation.request;
  request.inputs.reserve(message.inputs_size());
  for (const v1::Input& input : message.inputs()) {
    if (const absl::Status status = AddInput(input, computation); !status.ok()) {
      return absl::Status(status.code(),
                          absl::StrCat("input ", input.name(), ": ", status.message()));
    }
  }
  request.space.extents = DecodeSizes(message.space().extents());
  if (message.space().has_dynamic()) {
    request.space.dynamic = DecodeAxes(message.space().dynamic().names());
  }
  if (message.has_partitioning()) {
    ASSIGN_OR_RETURN(request.cuts, DecodeCuts(message.partitioning()));
  }
  for (const auto& [name, partitioning] : message.partitionings()) {
    ASSIGN_OR_RETURN(request.cuts_by_result[name], DecodeCuts(partitioning));
  }
  request.outputs.assign(message.outputs().begin(), message.outputs().end());
  request.tf32 = message.tf32();
  return computation;
}

}  // namespace

std::vector<Sizes> DecodeTiles(const RepeatedPtrField<v1::Tile>& tiles) {
  std::vector<Sizes> levels;
  for (const v1::Tile& tile : tiles) levels.emplace_back(tile.edges().begin(), tile.edges().end());
  return levels;
}

absl::StatusOr<TensorType> DecodeType(const v1::Array& array, std::vector<Sizes> tiles) {
  ASSIGN_OR_RETURN(const Dtype dtype, kDtypes.Decode(array.dtype()));
  ASSIGN_OR_RETURN(Layout layout, Layout::Tiled(array.shape(), std::move(tiles)));
  return TensorType{.dtype = dtype, .layout = std::move(layout)};
}

absl::StatusOr<ViewDescription> DecodeView(const v1::ViewRequest& request) {
  ViewDescription view{.shape = {request.shape().begin(), request.shape().end()},
                       .strides = {request.strides().begin(), request.strides().end()},
                       .offset = request.offset(),
                       .tiles = DecodeTiles(request.tiles())};
  if (request.dtype() != v1::DTYPE_UNSPECIFIED) {
    ASSIGN_OR_RETURN(view.dtype, kDtypes.Decode(request.dtype()));
  }
  return view;
}

absl::StatusOr<Computation> DecodeComputation(const v1::Computation& message) {
  if (!message.function().empty()) return Invalid("a function can only be run or submitted");
  return DecodeFields(message);
}

absl::StatusOr<Computation> DecodeCall(const v1::Computation& message, const TensorStore& store) {
  ASSIGN_OR_RETURN(Computation computation, DecodeFields(message));
  if (message.function().empty()) return computation;
  const Request& request = computation.request;
  if (!message.formula().empty() || message.has_space() || request.cuts ||
      !request.cuts_by_result.empty() || !request.outputs.empty() || message.keep_all() ||
      !message.keep().empty() || !message.device().empty() || message.tf32()) {
    return Invalid("a function's call may give inputs, but no formula or options");
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const Function> function,
                   store.FindFunction(message.function()));
  return CallOf(std::move(function), std::move(computation));
}

}  // namespace tilepool
