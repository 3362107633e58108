// What a plan tells its user about each kernel.
#ifndef CORE_PLAN_REPORT_H_
#define CORE_PLAN_REPORT_H_

#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/schedule/target.h"

namespace tilepool {

// All of a dispatch's runs together.
struct Report {
  static Report Of(const Plan& plan, const Dispatch& dispatch, const Target& target);

  double bytes = 0;       // That it reads and writes, if it touches no element twice.
  double operations = 0;  // On values and not on indices. A multiply-add is two, a function one.
  std::vector<std::string> notes;  // Why something was not fused, or takes a slower leaf or loop.
};

}  // namespace tilepool

#endif  // CORE_PLAN_REPORT_H_
