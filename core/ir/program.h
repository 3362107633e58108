// The program IR: tensors, and the statements that write them in order. The checker makes it from a
// formula, and each pass changes it.

#ifndef CORE_IR_PROGRAM_H_
#define CORE_IR_PROGRAM_H_

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/arithmetic.h"
#include "core/ir/graph.h"
#include "core/ir/origin.h"
#include "core/ir/tensor.h"
#include "core/space/partitioning.h"

namespace tilepool {

// At each point of `axes` where `wanted` holds: tensor[indices] = value.
struct Assignment {
  int tensor = 0;
  std::vector<int> axes;  // In the order of the left side.
  Operands indices;
  NodeId value = 0;
  NodeId wanted = 0;
  // kAdd, kMaximum or kMinimum, if the value is combined with what is there. Every point counts.
  std::optional<Op> update;
  bool creates = false;   // The tensor is new, and the indices are the axes.
  bool distinct = false;  // No two points that are wanted write one element, whatever the indices.
  bool stores_bits = false;  // The tensor has floats, and the value is their bits as an integer.
  bool compensates = false;  // The rounding error of each add is added to the next element.
};

// Neighbouring statements that run once for each block of an axis. The last block ends where the
// axis does, so it may overlap the one before.
struct BlockLoop {
  int64_t extent = 0;
  int64_t edge = 0;
  bool closes = false;  // This statement is the loop's last.

  [[nodiscard]] int64_t blocks() const { return CeilDivide(extent, edge); }
  [[nodiscard]] int64_t StartOf(int64_t block) const {
    return std::min(block * edge, extent - edge);
  }
};

// A statement's part in making writes whole.
enum class Duty : uint8_t {
  kComputes,
  kCommits,   // It computes, and is the first write that is not saved: from here, a run finishes.
  kSaves,     // It copies what the next statement that computes will overwrite.
  kRestores,  // It copies that back. These come last, one for each save, in the opposite order.
};

constexpr bool Computes(Duty duty) { return duty == Duty::kComputes || duty == Duty::kCommits; }

struct Statement {
  Graph graph;
  Assignment assignment;
  // More assignments at the same points. All of them read tensors as they were before any writes.
  std::vector<Assignment> siblings;

  int position = 0;  // Among the formula's statements and definitions.
  Origin origin;
  const Cuts* stated = nullptr;  // The request's partitioning for it.
  std::optional<BlockLoop> loop;
  Duty duty = Duty::kComputes;
};

struct ProgramIr {
  std::vector<PlannedTensor> tensors;  // The inputs that are tensors come first.
  std::vector<Statement> statements;
  std::vector<int> outputs;  // Tensors, in the order asked.

  // Adds a tensor that has storage of its own, and returns its position.
  int Add(PlannedTensor tensor);
};

// A new, dense tensor with a dimension for each of `axes`.
absl::StatusOr<PlannedTensor> TensorOver(const Graph& graph, absl::Span<const int> axes,
                                         std::string name, Dtype dtype);

}  // namespace tilepool

#endif  // CORE_IR_PROGRAM_H_
