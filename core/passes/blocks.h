// Makes and uses a large temporary one block at a time, so that it is never whole.
//
//   d[i, c] = distance(i, c)         for each block of i, from `start`:
//   y[i] = argmin(d[i, c], c)          d[i:512, c] = distance(start + i, c)
//                                      y[start + i:512] = argmin(d[i, c], c)
//
// All of its readers must take the same rows that they give. The last may reduce along those rows
// instead, as a loss does: it then stores a term for each, and reduces them after the loop.
#ifndef CORE_PASSES_BLOCKS_H_
#define CORE_PASSES_BLOCKS_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status RunInBlocks(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_BLOCKS_H_
