// A statement while producers are being put in the place of its reads.
#ifndef CORE_PASSES_FUSION_CONSUMER_H_
#define CORE_PASSES_FUSION_CONSUMER_H_

#include <cstdint>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "core/ir/program.h"

namespace tilepool::fusion {

// Which part of a kernel evaluates a node.
enum class Use : uint8_t {
  kResult,  // The value that is stored, outside any reduction.
  kPlace,   // The indices or the mask of a write.
  kTerm,    // A reduction's term or condition.
  kSum,     // The same, of a sum.
  kScore,   // A softmax that weighs the values of a sum, as in attention.
  kDot,     // A sum in that softmax.
};

// Where a node is evaluated. It may have several.
struct Context {
  AxisSet loops = 0;  // Once for each point of these,
  AxisSet row = 0;    // of which the nearest reduction around it runs along these.
  Use use = Use::kResult;
};

// A replaced read stays in the graph until the end, so that inlining takes time only for the nodes
// that it adds.
class Consumer {
 public:
  // Is told of each read, in each of its contexts.
  using Listener = absl::FunctionRef<void(Consumer&, NodeId read, Context)>;

  Consumer(Statement& statement, size_t position);

  // Goes through the statement's own nodes.
  void Announce(Listener listener);
  // Puts `value` in the place of `read`, and goes through it.
  void Replace(NodeId read, NodeId value, absl::Span<const Context> contexts, Listener listener);
  // Leaves the statement with a graph of what it now computes.
  void Finish();

  [[nodiscard]] Graph& graph() const { return statement.graph; }

  Statement& statement;
  const size_t position;  // In the program.

  AxisSet row = 0;       // The axes of its reductions so far, or 0.
  AxisSet keys = 0;      // Those of attention's softmax, if it has one,
  bool has_dot = false;  // and whether that has its dot product.
  int sweeps = 0;
  int size = 0;                      // As Producer counts it.
  int producers = 0;                 // That have been inlined.
  absl::flat_hash_set<int> tensors;  // That it reads.

 private:
  void Visit(NodeId root, Context context, Listener listener);
  // The context of the operands of the reduction `node`.
  Context Enter(const Node& node, Context context);

  absl::flat_hash_map<NodeId, NodeId> replacements_;
  absl::flat_hash_set<std::tuple<NodeId, AxisSet, AxisSet, Use>> visited_;
};

// One read of a temporary.
struct Site {
  Consumer* consumer;
  NodeId read;
  absl::InlinedVector<Context, 2> contexts;
};

}  // namespace tilepool::fusion

#endif  // CORE_PASSES_FUSION_CONSUMER_H_
