// Checks a formula against a request's inputs and space.

#ifndef CORE_FORMULA_CHECK_H_
#define CORE_FORMULA_CHECK_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formula/syntax.h"
#include "core/ir/history.h"
#include "core/ir/inputs.h"
#include "core/ir/program.h"

namespace tilepool {

// With no `outputs`, the output is the last line's result. INVALID_ARGUMENT points at the mistake.
// The statements are those of the text that are not definitions, then one for each definition that
// is an output.
absl::StatusOr<ProgramIr> Check(const Formula& formula, absl::Span<const Input> inputs,
                                const StatedSpace& space, absl::Span<const std::string> outputs,
                                History& history,
                                absl::FunctionRef<absl::Status()> still_wanted = absl::OkStatus);

}  // namespace tilepool

#endif  // CORE_FORMULA_CHECK_H_
