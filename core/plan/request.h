// All that a plan depends on, apart from the formula and the device.

#ifndef CORE_PLAN_REQUEST_H_
#define CORE_PLAN_REQUEST_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/formula/syntax.h"
#include "core/ir/inputs.h"
#include "core/space/level.h"

namespace tilepool {

// Nothing here is trusted: planning checks all of it.
struct Request {
  std::vector<Input> inputs;
  StatedSpace space;
  std::optional<Cuts> cuts;                    // For the last statement.
  std::map<std::string, Cuts> cuts_by_result;  // For the statements that make or write each name.
  std::vector<std::string> outputs;            // When empty, the last statement's result.
  bool tf32 = false;
};

// A cache key: for one formula and one device, requests with equal signatures can share a plan.
// It holds a scalar's value only if the formula makes an extent from it.
std::string SignatureOf(const Request& request, const Formula& formula);

// A coarser key, for requests that can share a tuning: their types are the same, and their extents
// round up to the same powers of two.
std::string ShapeClassOf(const Request& request, const Formula& formula);

}  // namespace tilepool

#endif  // CORE_PLAN_REQUEST_H_
