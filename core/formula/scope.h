// What the names in a formula stand for, at one point of it.

#ifndef CORE_FORMULA_SCOPE_H_
#define CORE_FORMULA_SCOPE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formula/syntax.h"
#include "core/ir/history.h"
#include "core/ir/inputs.h"
#include "core/ir/tensor.h"

namespace tilepool {

// Keeps references to what it is made from.
class Scope {
 public:
  Scope(const Formula& formula, absl::Span<const Input> inputs, const StatedSpace& space,
        History& history)
      : formula_(formula), inputs_(inputs), space_(space), history_(history) {}

  // Call this first. Fails if two inputs have one name.
  absl::Status DeclareInputs();
  int Declare(PlannedTensor tensor);

  [[nodiscard]] const Formula& formula() const { return formula_; }
  [[nodiscard]] absl::Span<const Input> inputs() const { return inputs_; }
  [[nodiscard]] const StatedSpace& space() const { return space_; }
  [[nodiscard]] std::vector<PlannedTensor>& tensors() { return tensors_; }
  [[nodiscard]] const PlannedTensor& tensor(int id) const { return tensors_[id]; }

  [[nodiscard]] std::optional<int> FindTensor(std::string_view name) const;
  // The position among the inputs of a number.
  [[nodiscard]] std::optional<int> FindNumber(std::string_view name) const;
  [[nodiscard]] static std::optional<double> FindConstant(std::string_view name);

  // Whether `phrase` is a bare name that is no number, rank-0 tensor or constant.
  [[nodiscard]] bool IsAxis(const Phrase& phrase) const;

  // The tensor that a subscript or a `size(x, d)` names, which must have the dimensions it uses.
  [[nodiscard]] absl::StatusOr<int> Resolve(const Phrase& phrase) const;

  // How the request, or else the history, wants the extent of an axis of statement `line` treated.
  Variation VariationOf(const Axis& axis, int line, int64_t extent);
  [[nodiscard]] bool IsStatedDynamic(std::string_view axis) const;

  // Teaches the history an input's sizes and strides, and marks those that it has seen change.
  void Observe(int id);

  template <typename... Arguments>
  [[nodiscard]] absl::Status Error(const Phrase& at, const absl::FormatSpec<Arguments...>& format,
                                   const Arguments&... arguments) const {
    return formula_.ErrorAt(at.place, absl::StrFormat(format, arguments...));
  }

 private:
  const Formula& formula_;
  absl::Span<const Input> inputs_;
  const StatedSpace& space_;
  History& history_;
  std::vector<PlannedTensor> tensors_;
  absl::flat_hash_map<std::string, int> tensor_ids_;
  absl::flat_hash_map<std::string_view, int> numbers_;
};

}  // namespace tilepool

#endif  // CORE_FORMULA_SCOPE_H_
