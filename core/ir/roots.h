// An assignment's expressions, as one list.

#ifndef CORE_IR_ROOTS_H_
#define CORE_IR_ROOTS_H_

#include <vector>

#include "absl/types/span.h"
#include "core/ir/program.h"

namespace tilepool {

// The value, then `wanted`, then the indices.
inline std::vector<NodeId> RootsOf(const Assignment& assignment) {
  std::vector<NodeId> roots = {assignment.value, assignment.wanted};
  roots.insert(roots.end(), assignment.indices.begin(), assignment.indices.end());
  return roots;
}

inline void SetRoots(Assignment& assignment, absl::Span<const NodeId> roots) {
  assignment.value = roots[0];
  assignment.wanted = roots[1];
  assignment.indices.assign(roots.begin() + 2, roots.end());
}

}  // namespace tilepool

#endif  // CORE_IR_ROOTS_H_
