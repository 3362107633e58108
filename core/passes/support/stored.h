// What a read would give of a tensor that is not stored after all.
#ifndef CORE_PASSES_SUPPORT_STORED_H_
#define CORE_PASSES_SUPPORT_STORED_H_

#include "absl/types/span.h"
#include "core/ir/program.h"

namespace tilepool {

// `value` as it reads back from a tensor of `dtype`: rounded, saturated or wrapped, unless it is
// only moved.
NodeId AsStored(Graph& graph, NodeId value, Dtype dtype);

// The float `value`, behind a cast to the type that it has anyway. No kernel looks through that to
// regroup its factors, or to round it to 16 bits because of what it was computed from.
NodeId Sealed(Graph& graph, NodeId value);

// The size of one dimension of tensor number `id`.
NodeId SizeOf(Graph& graph, int id, const PlannedTensor& tensor, int dimension);

// The tests that `indices` lie in that tensor, less those that the range analysis settles.
NodeId Inside(Graph& graph, int id, const PlannedTensor& tensor, absl::Span<const NodeId> indices);

// A write of each element of that tensor, which lacks its value. Floats compute in `real`.
Statement EachElementOf(int id, const PlannedTensor& tensor, Dtype real);

}  // namespace tilepool

#endif  // CORE_PASSES_SUPPORT_STORED_H_
