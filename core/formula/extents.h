// Finds a statement's axes and their extents.

#ifndef CORE_FORMULA_EXTENTS_H_
#define CORE_FORMULA_EXTENTS_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formula/scope.h"
#include "core/ir/graph.h"

namespace tilepool {

struct StatementSpace {
  std::vector<GraphAxis> axes;
  AxisSet inline_axes = 0;  // Those whose extent is written in the statement.
};

// `phrases` is all that statement number `line` reaches, and `written` is its left side if that is
// a tensor that exists already. Also marks which sizes of the tensors in `scope` are dynamic.
absl::StatusOr<StatementSpace> FindSpace(Scope& scope, int line, absl::Span<const PhraseId> phrases,
                                         std::optional<PhraseId> written);

}  // namespace tilepool

#endif  // CORE_FORMULA_EXTENTS_H_
