// Products, taken apart and put together again.

#ifndef CORE_IR_ANALYSIS_FACTORS_H_
#define CORE_IR_ANALYSIS_FACTORS_H_

#include <vector>

#include "absl/types/span.h"
#include "core/ir/graph.h"

namespace tilepool {

struct Factor {
  NodeId node;
  bool divides = false;
};

// The factors of `term`, which all have its kind. An f32 or f64 operand and its divisor stay one.
std::vector<Factor> FactorsOf(Graph& graph, NodeId term);

// Removes and returns the factors that read any of `axes`.
std::vector<Factor> TakeReaders(const Graph& graph, std::vector<Factor>& factors, AxisSet axes);

// Removes and returns the factors that must stay inside a sum along `over`: those that read it. A
// scale of an f32 or f64 operand joins that operand, since it may be there against overflow.
std::vector<Factor> TakeInside(Graph& graph, std::vector<Factor>& factors, AxisSet over);

// Of no factors, it is 1.
NodeId ProductOf(Graph& graph, absl::Span<const Factor> factors, Kind kind);

// The sum of `term` along `over`, as cheap as moving factors out of it can make it. With `nests`,
// it may become a sum of sums: a[i, j] * b[j, k] * c[k, l] costs two products, not a triple loop.
NodeId FactorSum(Graph& graph, NodeId term, AxisSet over, bool nests);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_FACTORS_H_
