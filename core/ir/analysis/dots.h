// Finds the **dot** in a sum: a dot product or a distance, between queries and keys.

#ifndef CORE_IR_ANALYSIS_DOTS_H_
#define CORE_IR_ANALYSIS_DOTS_H_

#include <optional>
#include <vector>

#include "core/ir/analysis/factors.h"
#include "core/ir/graph.h"

namespace tilepool {

// A pairwise kernel needs about a line of rows, and of keys, to be worth its staging.
inline constexpr double kLeastPairedRows = 12;
inline constexpr double kLeastPairedKeys = 8;
// Dots that outnumber their operands' elements by so much are better computed twice than stored.
inline constexpr double kLeastReuseToRecompute = 8;

// The term of a dot.
struct Pairing {
  // `term` is one that Term made.
  static Pairing Of(const Graph& graph, NodeId term);
  [[nodiscard]] NodeId Term(Graph& graph) const;

  Measure measure = Measure::kProduct;
  NodeId queries = 0;
  NodeId keys = 0;
};

// A sum of no terms is 0 whatever its factors, so none may move out of it.
bool IsFloatSumOfSomething(const Graph& graph, const Node& node);

struct FoundDot {
  Pairing pairing;
  std::vector<Factor> outside;  // That multiply the sum.
};

// `sum`, which must be a copy, as a dot whose keys are what reads `key_axes`.
std::optional<FoundDot> FindDot(Graph& graph, const Node& sum, AxisSet key_axes);

// How many results `sum` has for each element of its largest read. It is 0 unless that is a short
// sum of floats, with no window, that pairs each of some things with each of some others.
double ReuseIn(const Graph& graph, const Node& sum);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_DOTS_H_
