// Turns a reduction over a prefix or a suffix of its axis into a scan, which takes linear time.
//
//   y[i] = sum(x[j], j, where=j < i)        totals[j] = cumsum(x[j], j)
//                                           y[i] = pad(totals[i - 1])

#ifndef CORE_PASSES_PREFIXES_H_
#define CORE_PASSES_PREFIXES_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status ScanPrefixes(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_PREFIXES_H_
