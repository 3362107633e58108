// A statement while it is being rewritten.

#ifndef CORE_PASSES_REWRITE_DRAFT_H_
#define CORE_PASSES_REWRITE_DRAFT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/ir/expression.h"
#include "core/ir/program.h"
#include "core/ir/roots.h"
#include "core/passes/rewrite/labels.h"

namespace tilepool::rewrite {

inline constexpr double kMostTemporaryElements = 1 << 30;
inline constexpr size_t kMostNodes = 1024;  // Of a statement that is rewritten any further.

// The statement's own assignment, and those of the temporaries that are made ahead of it, all in
// one graph. A copy is a trial, which shares the tensors and so must add none.
class Draft {
 public:
  // `tensors` and `stated` must outlive it. No axis may be empty.
  Draft(Statement statement, std::vector<PlannedTensor>& tensors, const Labels& stated);

  Graph& graph() { return graph_; }
  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const PlannedTensor& tensor(int id) const { return (*tensors_)[id]; }

  Assignment& last() { return last_; }
  // In the order in which they run.
  std::vector<Assignment>& ahead() { return ahead_; }

  // Replaces each node of `assignment`, as Graph::Rewrite does.
  void Rewrite(Assignment& assignment, absl::FunctionRef<NodeId(NodeId, Node)> make);

  // What the stated partitioning names.
  [[nodiscard]] bool Names(const std::string& label) const { return stated_->Has(label); }
  [[nodiscard]] AxisSet named() const { return stated_->Among(graph_); }

  // Axes. Adding one needs room for it. A label that is taken gains a prime.
  [[nodiscard]] bool HasRoomFor(int axes) const;
  int AddAxis(std::string label, int64_t extent, Variation variation = Variation::kStatic);
  // One that counts the runs of `edge` points along `axis`.
  int AddOuterAxis(int axis, int64_t edge);
  [[nodiscard]] std::string OuterLabel(int axis, int64_t edge) const;
  Expression At(int axis) { return {graph_, graph_.Coordinate(axis)}; }
  Expression ExtentOf(int axis) { return {graph_, graph_.ExtentOf(axis)}; }

  // The points that `axes` have, as far as a choice that shapes a kernel may know; and in fact.
  [[nodiscard]] double Volume(AxisSet axes) const;
  [[nodiscard]] double ActualVolume(AxisSet axes) const { return graph_.Volume(axes); }

  // `axes`: first those of the left side, in its order.
  [[nodiscard]] std::vector<int> InOrder(AxisSet axes) const;

  // Temporaries. `axes` must fit, and hold all that `value` reads.
  [[nodiscard]] bool Fits(AxisSet axes) const;
  // Declares "(`role` of y)", where y is the statement's tensor. The caller places the assignment.
  Assignment Declare(std::string_view role, std::vector<int> axes, NodeId value,
                     std::optional<Dtype> dtype = std::nullopt);
  // Declares it, puts it after all that are ahead, and returns its tensor.
  int Store(std::string_view role, std::vector<int> axes, NodeId value,
            std::optional<Dtype> dtype = std::nullopt);
  // With a `fill`, the read is padded.
  NodeId Read(int tensor, Operands indices, std::optional<NodeId> fill = std::nullopt);
  NodeId Read(const Assignment& made) { return Read(made.tensor, made.indices); }

 private:
  Graph graph_;
  Assignment last_;
  std::vector<Assignment> ahead_;
  std::vector<PlannedTensor>* tensors_;
  const Labels* stated_;
  std::vector<double> lengths_;  // By axis, for Volume.
};

}  // namespace tilepool::rewrite

#endif  // CORE_PASSES_REWRITE_DRAFT_H_
