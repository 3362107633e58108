#include "core/formula/scope.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/status.h"

namespace tilepool {

absl::Status Scope::DeclareInputs() {
  for (int i = 0; std::cmp_less(i, inputs_.size()); ++i) {
    const Input& input = inputs_[i];
    if (FindTensor(input.name) || FindNumber(input.name)) {
      return Invalid("two inputs are named %s", input.name);
    }
    const auto* type = std::get_if<TensorType>(&input.value);
    if (type == nullptr) {
      numbers_[input.name] = i;
      continue;
    }
    PlannedTensor tensor{.name = input.name, .type = *type, .input = i};
    tensor.variations.resize(type->layout.rank(), Variation::kStatic);
    const int id = Declare(std::move(tensor));
    if (input.shares_storage_with) {
      tensors_[id].storage =
          tensors_[tensor_ids_.at(inputs_[*input.shares_storage_with].name)].storage;
    }
  }
  return absl::OkStatus();
}

int Scope::Declare(PlannedTensor tensor) {
  const auto id = static_cast<int>(tensors_.size());
  tensor.storage = id;
  tensor_ids_[tensor.name] = id;
  tensors_.push_back(std::move(tensor));
  return id;
}

std::optional<int> Scope::FindTensor(std::string_view name) const {
  const auto found = tensor_ids_.find(name);
  return found == tensor_ids_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> Scope::FindNumber(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> Scope::FindConstant(std::string_view name) {
  if (name == "inf") return HUGE_VAL;
  if (name == "nan") return std::nan("");
  return name == "pi" ? std::optional(std::numbers::pi) : std::nullopt;
}

bool Scope::IsAxis(const Phrase& phrase) const {
  if (phrase.form != Phrase::Form::kName) return false;
  const std::optional<int> id = FindTensor(phrase.word);
  const bool is_rank_0 = id && tensors_[*id].type.layout.rank() == 0;
  return !is_rank_0 && !FindNumber(phrase.word) && !FindConstant(phrase.word);
}

absl::StatusOr<int> Scope::Resolve(const Phrase& phrase) const {
  const std::optional<int> id = FindTensor(phrase.word);
  if (!id) {
    if (FindNumber(phrase.word)) return Error(phrase, "%s is a number, not a tensor", phrase.word);
    return Error(phrase, "no input or earlier result is named %s", phrase.word);
  }
  const int rank = tensors_[*id].type.layout.rank();
  if (phrase.form == Phrase::Form::kDimension) {
    const int64_t dimension = std::get<int64_t>(phrase.value);
    if (dimension >= 0 && dimension < rank) return *id;
    return Error(phrase, "%s has rank %d, and so no dimension %d", phrase.word, rank, dimension);
  }
  if (std::cmp_equal(phrase.parts.size(), rank)) return *id;
  return Error(phrase, "%s has rank %d, but is indexed as if it had rank %d", phrase.word, rank,
               phrase.parts.size());
}

Variation Scope::VariationOf(const Axis& axis, int line, int64_t extent) {
  if (space_.dynamic) return IsStatedDynamic(axis.name()) ? Variation::kOpen : Variation::kStatic;
  const bool varies = history_.Varies(History::Fact::kExtent, axis.name(), line, extent);
  return varies ? Variation::kLearned : Variation::kStatic;
}

bool Scope::IsStatedDynamic(std::string_view axis) const {
  return space_.dynamic && std::ranges::count(*space_.dynamic, axis, &Axis::name) > 0;
}

void Scope::Observe(int id) {
  PlannedTensor& tensor = tensors_[id];
  if (!tensor.input || space_.dynamic) return;
  const Layout& layout = tensor.type.layout;
  for (int d = 0; d < layout.rank(); ++d) {
    if (history_.Varies(History::Fact::kSize, tensor.name, d, layout.shape()[d])) {
      tensor.variations[d] = Variation::kLearned;
    }
    if (!layout.IsDense()) {
      tensor.dynamic_strides |=
          history_.Varies(History::Fact::kStride, tensor.name, d, layout.strides()[d]);
    }
  }
}

}  // namespace tilepool
