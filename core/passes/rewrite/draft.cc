#include "core/passes/rewrite/draft.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"
#include "core/ir/analysis/collisions.h"
#include "core/ir/limits.h"

namespace tilepool::rewrite {
namespace {

Dtype DtypeOf(const Graph& graph, NodeId value) {
  if (graph[value].kind == Kind::kFloat) return graph.real();
  if (graph[value].kind == Kind::kBool) return Dtype::kBool;
  return graph[value].range.Within(Range::Of(Dtype::kI32)) ? Dtype::kI32 : Dtype::kI64;
}

}  // namespace

Draft::Draft(Statement statement, std::vector<PlannedTensor>& tensors, const Labels& stated)
    : graph_(std::move(statement.graph)),
      last_(std::move(statement.assignment)),
      tensors_(&tensors),
      stated_(&stated) {
  // A change of axes keeps the points apart, but may hide that it does.
  last_.distinct = !MayCollide(graph_, last_);
  for (const GraphAxis& axis : graph_.axes())
    lengths_.push_back(static_cast<double>(axis.typical()));
}

void Draft::Rewrite(Assignment& assignment, absl::FunctionRef<NodeId(NodeId, Node)> make) {
  SetRoots(assignment, Graph::Rewrite(graph_, RootsOf(assignment), make));
}

bool Draft::HasRoomFor(int axes) const { return std::ssize(graph_.axes()) + axes <= kMostAxes; }

int Draft::AddAxis(std::string label, int64_t extent, Variation variation) {
  while (std::ranges::count(graph_.axes(), Axis(label), &GraphAxis::label) > 0) label += '\'';
  const GraphAxis axis{.label = Axis(std::move(label)), .extent = extent, .variation = variation};
  lengths_.push_back(static_cast<double>(axis.typical()));
  return *graph_.AddAxis(axis);  // NOLINT(bugprone-unchecked-optional-access): there is room.
}

int Draft::AddOuterAxis(int axis, int64_t edge) {
  const GraphAxis whole = graph_.axes()[axis];
  // An axis that counts as large may have any number of runs, and they must not tell kernels apart.
  const GraphAxis open{.label = whole.label, .extent = 0, .variation = Variation::kOpen};
  const bool is_large = whole.is_dynamic() && whole.typical() == open.typical();
  const int outer = AddAxis(OuterLabel(axis, edge), CeilDivide(whole.extent, edge),
                            is_large ? Variation::kOpen : whole.variation);
  lengths_[outer] = std::ceil(lengths_[axis] / static_cast<double>(edge));
  return outer;
}

std::string Draft::OuterLabel(int axis, int64_t edge) const {
  return absl::StrFormat("%v // %d", graph_.axes()[axis].label, edge);
}

double Draft::Volume(AxisSet axes) const {
  double volume = 1;
  for (const int axis : Members(axes)) volume *= lengths_[axis];
  return volume;
}

std::vector<int> Draft::InOrder(AxisSet axes) const {
  std::vector<int> order;
  for (const int axis : last_.axes) {
    if (Has(axes, axis)) order.push_back(axis);
    axes &= ~Only(axis);
  }
  for (const int axis : Members(axes)) order.push_back(axis);
  return order;
}

bool Draft::Fits(AxisSet axes) const {
  return std::popcount(axes) <= kMostDimensions && ActualVolume(axes) <= kMostTemporaryElements;
}

Assignment Draft::Declare(std::string_view role, std::vector<int> axes, NodeId value,
                          std::optional<Dtype> dtype) {
  Assignment made{.tensor = static_cast<int>(tensors_->size()),
                  .axes = std::move(axes),
                  .value = value,
                  .wanted = graph_.Condition(true),
                  .creates = true,
                  .distinct = true};
  for (const int axis : made.axes) made.indices.push_back(graph_.Coordinate(axis));
  std::string name = absl::StrFormat("(%s of %s)", role, tensor(last_.tensor).name);
  tensors_->push_back(
      *TensorOver(graph_, made.axes, std::move(name), dtype.value_or(DtypeOf(graph_, value))));
  tensors_->back().storage = made.tensor;
  return made;
}

int Draft::Store(std::string_view role, std::vector<int> axes, NodeId value,
                 std::optional<Dtype> dtype) {
  return ahead_.emplace_back(Declare(role, std::move(axes), value, dtype)).tensor;
}

NodeId Draft::Read(int tensor, Operands indices, std::optional<NodeId> fill) {
  return graph_.Read(tensor, (*tensors_)[tensor].type.dtype, std::move(indices), fill);
}

}  // namespace tilepool::rewrite
