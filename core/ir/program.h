// A checked formula: its tensors, and the statements that write them.

#ifndef CORE_IR_PROGRAM_H_
#define CORE_IR_PROGRAM_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/ir/graph.h"
#include "core/ir/tensor.h"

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

}  // namespace tilepool

#endif  // CORE_IR_PROGRAM_H_
