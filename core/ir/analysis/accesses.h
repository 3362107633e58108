// Which statements read and write which tensors, and where.
#ifndef CORE_IR_ANALYSIS_ACCESSES_H_
#define CORE_IR_ANALYSIS_ACCESSES_H_

#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/ir/program.h"

namespace tilepool {

// The tensors that it reads, each once.
absl::InlinedVector<int, 8> ReadsOf(const Statement& statement);

// What a whole program does with one tensor.
struct Usage {
  int writers = 0;  // Statements.
  int readers = 0;
  bool is_input = false;
  bool is_output = false;

  // Whether one statement gives it its values, for good.
  [[nodiscard]] bool IsWrittenOnce() const { return !is_input && writers == 1; }
  // Whether, besides, only other statements see them. It need not be stored at all.
  [[nodiscard]] bool IsTemporary() const { return IsWrittenOnce() && !is_output; }
};

// By tensor.
std::vector<Usage> UsageOf(const ProgramIr& program);

// Whether the range analysis shows that a read's `indices` lie in `tensor`, at this plan's extents.
// A pad's fill may follow them.
bool AreInside(const Graph& graph, absl::Span<const NodeId> indices, const PlannedTensor& tensor);

// Whether any of the reads among `nodes` could be out of range, and so fail the request.
bool HasCheckedReads(const Graph& graph, absl::Span<const NodeId> nodes,
                     absl::Span<const PlannedTensor> tensors);

// Whether `write` has one point for each element of its tensor, and wants them all.
bool CoversTensor(const Graph& graph, const Assignment& write, const PlannedTensor& tensor);

}  // namespace tilepool

#endif  // CORE_IR_ANALYSIS_ACCESSES_H_
