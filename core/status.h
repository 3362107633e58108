// Early returns for absl::Status and absl::StatusOr.

#ifndef CORE_STATUS_H_
#define CORE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

#define RETURN_IF_ERROR(expression) \
  if (absl::Status status_ = (expression); !status_.ok()) return status_

#define TILEPOOL_JOIN_AGAIN(a, b) a##b
#define TILEPOOL_JOIN(a, b) TILEPOOL_JOIN_AGAIN(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TILEPOOL_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  TILEPOOL_ASSIGN_OR_RETURN(TILEPOOL_JOIN(result_, __LINE__), target, expression)

namespace tilepool {

// INVALID_ARGUMENT, with a formatted message.
template <typename... Arguments>
absl::Status Invalid(const absl::FormatSpec<Arguments...>& format, const Arguments&... arguments) {
  return absl::InvalidArgumentError(absl::StrFormat(format, arguments...));
}

}  // namespace tilepool

#endif  // CORE_STATUS_H_
