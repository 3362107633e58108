// Gives each sort a statement of its own, which orders entries (entries.h) and stores as many as
// are read. Values and coordinates of one order then have that statement in common.
//
//   top[r:10] = sort(x[j], j, at=r)        order[r] = entry(key of x[j], j; tag of j, r)
//                                          top[r] = value of pad(order[r])

#ifndef CORE_PASSES_ORDER_ISOLATE_H_
#define CORE_PASSES_ORDER_ISOLATE_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status IsolateOrders(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_ORDER_ISOLATE_H_
