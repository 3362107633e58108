// Brings two statements to the same points.
#ifndef CORE_PASSES_SIBLINGS_POINTS_H_
#define CORE_PASSES_SIBLINGS_POINTS_H_

#include <optional>
#include <utility>

#include "core/ir/program.h"

namespace tilepool::siblings {

// Its result axes that vary, in order.
AxisOrder PointAxesOf(const Statement& statement);

// Whether those are alike, one for one.
bool HaveSamePoints(const Statement& a, const Statement& b);

// The two with the same points, if that takes at most `most_copies` of their stores in all. The
// axes in which they differ become one, as long as their greatest common divisor, and a statement
// with n times that many points does n parts side by side:
//
//   q[o:6] = f(o)            q[o:2] = f(o); q[o + 2] = f(o + 2); q[o + 4] = f(o + 4)
//   k[g:1, d:2] = h(g, d)    k[0, o:2] = h(0, o)
//
// No reduction may run along a result axis.
std::optional<std::pair<Statement, Statement>> WithSamePoints(const Statement& a,
                                                              const Statement& b, int most_copies);

}  // namespace tilepool::siblings

#endif  // CORE_PASSES_SIBLINGS_POINTS_H_
