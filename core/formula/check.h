// Checks a formula against a request's inputs and space.

#ifndef CORE_FORMULA_CHECK_H_
#define CORE_FORMULA_CHECK_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formula/syntax.h"
#include "core/ir/history.h"
#include "core/ir/inputs.h"
#include "core/ir/program.h"

namespace tilepool {

// With no `outputs`, the output is the last line's result. INVALID_ARGUMENT points at the mistake.
absl::StatusOr<CheckedFormula> Check(const Formula& formula, absl::Span<const Input> inputs,
                                     const StatedSpace& space,
                                     absl::Span<const std::string> outputs, History& history);

}  // namespace tilepool

#endif  // CORE_FORMULA_CHECK_H_
