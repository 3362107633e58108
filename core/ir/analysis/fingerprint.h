// Tells whether two statements differ only in names.
#ifndef CORE_IR_ANALYSIS_FINGERPRINT_H_
#define CORE_IR_ANALYSIS_FINGERPRINT_H_

#include <string>
#include <vector>

#include "core/ir/program.h"

namespace tilepool {

// Statements with equal `form` do the same, once the members of each list are paired off in order.
struct Fingerprint {
  static Fingerprint Of(const Statement& statement);

  std::string form;              // Its operations, types and extents, as bytes.
  std::vector<int> tensors;      // Those that it reads, then those that it only writes.
  std::vector<NodeId> scalars;   // Its uses of scalar inputs.
  std::vector<NodeId> literals;  // Its floats, other than 0, infinities and NaN.
  AxisOrder axes;
};

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_FINGERPRINT_H_
