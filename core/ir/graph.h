// The expressions of one statement or one kernel, as a hash-consed DAG.

#ifndef CORE_IR_GRAPH_H_
#define CORE_IR_GRAPH_H_

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/ir/history.h"
#include "core/ir/node.h"
#include "core/space/shape.h"

namespace tilepool {

struct GraphAxis {
  Axis label;
  int64_t extent;
  Variation variation = Variation::kStatic;

  [[nodiscard]] bool is_dynamic() const { return variation != Variation::kStatic; }

  // Whether a kernel could walk this axis and `other` as one.
  [[nodiscard]] bool IsLike(const GraphAxis& other) const {
    return extent == other.extent && is_dynamic() == other.is_dynamic();
  }

  // What stands for the extent in any choice that shapes a kernel's source, so that few kernels
  // serve all the values of a dynamic one.
  [[nodiscard]] int64_t typical() const;
  // Whether one kernel serves extents of any size, and not just those up to the typical one.
  [[nodiscard]] bool is_unbounded() const;
};

// Nodes are simplified as they are made, and equal ones are one. No simplification looks at the
// value of a dynamic size. Nothing here recurses, so an expression may be of any depth.
class Graph {
 public:
  Graph() = default;
  // `real` is kF32 or kF64: the type that floats compute in.
  Graph(std::vector<GraphAxis> axes, Dtype real) : axes_(std::move(axes)), real_(real) {}

  [[nodiscard]] const std::vector<GraphAxis>& axes() const { return axes_; }
  [[nodiscard]] Dtype real() const { return real_; }
  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }

  // The reference stays valid only until a node is made.
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes_[id]; }

  // The product of the typical extents of `axes`.
  [[nodiscard]] double TypicalVolume(AxisSet axes) const;

  // The product of their extents in this plan.
  [[nodiscard]] double Volume(AxisSet axes) const;

  // Those of `axes` that may have another extent than 1.
  [[nodiscard]] AxisSet Varying(AxisSet axes) const;

  // Returns its position, or nothing if the graph has all the axes that it can.
  std::optional<int> AddAxis(GraphAxis axis);
  // The same, but a label that is taken gains a prime.
  std::optional<int> AddAxisLike(GraphAxis axis);

  NodeId Make(Node node);
  // For the operations whose kind follows from their operands.
  NodeId Make(Op op, Operands operands);

  NodeId Condition(bool value);
  NodeId Integer(int64_t value);
  NodeId Float(double value);
  NodeId Coordinate(int axis);
  NodeId ExtentOf(int axis);
  // A size of a tensor's, as a constant or else as an argument.
  NodeId Size(History::Fact fact, int tensor, int dimension, int64_t value, bool dynamic);
  NodeId Function(std::string_view name, Operands operands);
  NodeId Function(std::string_view name, NodeId operand) {
    return Function(name, Operands{operand});
  }
  // With a `fill`, the read is padded.
  NodeId Read(int tensor, Dtype dtype, Operands indices, std::optional<NodeId> fill = std::nullopt);
  NodeId Reduce(Monoid monoid, NodeId term, NodeId condition, AxisSet over);
  NodeId Scan(Running running, NodeId term, NodeId condition, int axis);

  // `id` as a `kind` that is at least as wide: condition, then integer, then float.
  NodeId Promote(NodeId id, Kind kind);
  NodeId Cast(NodeId id, Dtype dtype);

  [[nodiscard]] bool IsTrue(NodeId id) const;
  [[nodiscard]] std::optional<int64_t> ConstantInteger(NodeId id) const;

  // The nodes that `roots` reach, in order of id. Those at which it `stops` are the last it takes.
  [[nodiscard]] std::vector<NodeId> Reach(absl::Span<const NodeId> roots) const;
  [[nodiscard]] std::vector<NodeId> Reach(absl::Span<const NodeId> roots,
                                          absl::FunctionRef<bool(NodeId)> stops) const;

  // The operands of a tree of `op` nodes, left to right. A repeated subtree is not opened twice.
  [[nodiscard]] std::vector<NodeId> Flatten(NodeId root, Op op) const;

  // Copies what `roots` reach in `from`, which may be this graph, operands first. `make` gets each
  // node's id there, and the node with its operands already replaced. Returns the new roots.
  static std::vector<NodeId> Rewrite(const Graph& from, absl::Span<const NodeId> roots,
                                     absl::FunctionRef<NodeId(NodeId, Node)> make);

 private:
  void Analyse(Node& node) const;
  std::optional<NodeId> Simplify(const Node& node);
  std::optional<NodeId> FoldFloat(const Node& node);

  std::vector<GraphAxis> axes_;
  Dtype real_ = Dtype::kF32;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::tuple<Op, Kind, Dtype, int, int64_t, AxisSet, Role, Operands>, NodeId>
      ids_;
};

}  // namespace tilepool

#endif  // CORE_IR_GRAPH_H_
