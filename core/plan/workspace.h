// Gives temporaries and scratch their places.

#ifndef CORE_PLAN_WORKSPACE_H_
#define CORE_PLAN_WORKSPACE_H_

#include "core/plan/plan.h"

namespace tilepool {

// Sets the plan's workspace size and every offset into it. What is no longer read makes room for
// what comes later. `workers` is the target's.
void LayOutWorkspace(Plan& plan, int workers);

}  // namespace tilepool

#endif  // CORE_PLAN_WORKSPACE_H_
