// Checks a formula against a request's inputs and space.

#ifndef CORE_FORMULA_CHECK_H_
#define CORE_FORMULA_CHECK_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formula/graph.h"
#include "core/formula/history.h"
#include "core/formula/inputs.h"
#include "core/formula/syntax.h"
#include "core/formula/tensor.h"

namespace tilepool {

// At each point of `axes` where `wanted` holds: tensor[indices] = value, or += value.
struct Assignment {
  int tensor = 0;
  std::vector<int> axes;  // In the order of the left side.
  Operands indices;
  NodeId value = 0;
  NodeId wanted = 0;
  bool adds = false;
  bool creates = false;   // The tensor is new, and the indices are the axes.
  bool distinct = false;  // No two points that are wanted write one element, whatever the indices.
  bool stores_bits = false;  // The tensor has floats, and the value is their bits as an integer.
  bool compensates = false;  // The rounding error of each add is added to the next element.
};

struct Statement {
  Graph graph;
  Assignment assignment;
  int line = 0;  // Its position among the formula's lines.
};

struct CheckedFormula {
  std::vector<PlannedTensor>
      tensors;  // The inputs that are tensors, then what the statements make.
  // Those of the text that are not definitions, then one for each definition that is an output.
  std::vector<Statement> statements;
  std::vector<int> outputs;  // Tensors, in the order asked.
};

// A new, dense tensor with a dimension for each of `axes`.
absl::StatusOr<PlannedTensor> TensorOver(const Graph& graph, absl::Span<const int> axes,
                                         std::string name, Dtype dtype);

// With no `outputs`, the output is the last line's result. INVALID_ARGUMENT points at the mistake.
absl::StatusOr<CheckedFormula> Check(const Formula& formula, absl::Span<const Input> inputs,
                                     const StatedSpace& space,
                                     absl::Span<const std::string> outputs, History& history);

}  // namespace tilepool

#endif  // CORE_FORMULA_CHECK_H_
