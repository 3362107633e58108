// Putting one expression in the place of another.

#ifndef CORE_PASSES_REWRITE_SUBSTITUTE_H_
#define CORE_PASSES_REWRITE_SUBSTITUTE_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/passes/rewrite/draft.h"

namespace tilepool::rewrite {

// Whether a reduction among `roots` runs along any of `axes`. Those axes mean something else
// inside it, so nothing may be substituted for them.
bool Rebinds(const Graph& graph, absl::Span<const NodeId> roots, AxisSet axes);

// What `root` reaches, up to its reductions and including them.
std::vector<NodeId> ReachOutsideReductions(const Graph& graph, NodeId root);

// `roots` with `values` for the coordinates on `axes`, in the order of their members.
std::vector<NodeId> Substitute(Graph& graph, absl::Span<const NodeId> roots, AxisSet axes,
                               absl::Span<const NodeId> values);

// The same for one axis, with divisions simplified, where `value` may run past the axis's end.
// A read that `may_stray` there, judged by the axes that it comes to have, is made at the last
// point instead, so that it faults only if the statement does.
std::vector<NodeId> SubstituteOverhanging(Draft& draft, absl::Span<const NodeId> roots, int axis,
                                          Expression value,
                                          absl::FunctionRef<bool(AxisSet)> may_stray);

// An expression that indexes a dimension of a tensor.
struct Index {
  bool operator==(const Index& other) const { return node == other.node && size == other.size; }

  NodeId node;
  int64_t size;  // Of the dimension.
  Variation variation;
};

// Those of a read, by dimension.
std::vector<Index> IndicesOf(const Draft& draft, const Node& read);

// `root` with `replacement` wherever a read has `index`, outside reductions. Whichever read that
// is, the same values are out of its range.
NodeId ReplaceIndex(Draft& draft, NodeId root, const Index& index, NodeId replacement);

// A condition, as the tests that read any of some axes, and the others.
struct Tests {
  static Tests Of(Graph& graph, NodeId condition, AxisSet axes);

  NodeId reading;
  NodeId others;
};

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_SUBSTITUTE_H_
