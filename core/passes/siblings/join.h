// Makes one kernel of two.
#ifndef CORE_PASSES_SIBLINGS_JOIN_H_
#define CORE_PASSES_SIBLINGS_JOIN_H_

#include <optional>

#include "absl/types/span.h"
#include "core/ir/program.h"

namespace tilepool::siblings {

// A statement that does what `first` and then `second` do, if one family can, and they share
// enough for that to pay. It has all the stores of both.
std::optional<Statement> Join(const Statement& first, const Statement& second,
                              absl::Span<const PlannedTensor> tensors);

}  // namespace tilepool::siblings

#endif  // CORE_PASSES_SIBLINGS_JOIN_H_
