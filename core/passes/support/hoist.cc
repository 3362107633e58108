#include "core/passes/support/hoist.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/ir/roots.h"
#include "core/status.h"

namespace tilepool {

absl::Status Hoister::ForEach(ProgramIr& program, const PassContext& context,
                              absl::FunctionRef<bool(const Node&)> is_wanted, Replace replace) {
  for (Statement& statement : std::exchange(program.statements, {})) {
    Graph& graph = statement.graph;
    absl::Status status;
    bool has_any = false;
    for (NodeId id = 0; id < graph.size(); ++id) has_any |= is_wanted(graph[id]);
    if (has_any) {
      Hoister hoister(program, statement);
      RewriteNodes(statement, [&](NodeId, Node node) {
        const NodeId made = graph.Make(std::move(node));
        if (!status.ok() || !is_wanted(graph[made])) return made;
        const absl::StatusOr<NodeId> replaced = replace(hoister, Node(graph[made]));
        status = replaced.ok() ? context.still_wanted() : replaced.status();
        return replaced.value_or(made);
      });
    }
    RETURN_IF_ERROR(status);
    program.statements.push_back(std::move(statement));
  }
  return absl::OkStatus();
}

Statement Hoister::Start(absl::Span<NodeId> roots) const {
  Statement hoisted{.graph = Graph(owner_.graph.axes(), owner_.graph.real()),
                    .position = owner_.position,
                    .origin = {.lines = owner_.origin.lines}};
  std::ranges::copy(
      Graph::Rewrite(owner_.graph, roots,
                     [&](NodeId, Node node) { return hoisted.graph.Make(std::move(node)); }),
      roots.begin());
  return hoisted;
}

AxisOrder Hoister::InOrder(AxisSet axes) const {
  AxisOrder order = owner_.assignment.axes;
  std::erase_if(order, [&](int axis) { return !Has(axes, axis); });
  for (const int axis : Members(axes & ~SetOf(order))) order.push_back(axis);
  return order;
}

absl::StatusOr<int> Hoister::Finish(Statement hoisted, std::string_view role, AxisOrder axes,
                                    NodeId value, Dtype dtype) {
  Graph& graph = hoisted.graph;
  const std::string name =
      absl::StrFormat("(%s of %s)", role, program_.tensors[owner_.assignment.tensor].name);
  ASSIGN_OR_RETURN(PlannedTensor tensor, TensorOver(graph, axes, name, dtype));
  Assignment& creation = hoisted.assignment = {.tensor = program_.Add(std::move(tensor)),
                                               .axes = std::move(axes),
                                               .value = value,
                                               .wanted = graph.Condition(true),
                                               .creates = true};
  for (const int axis : creation.axes) creation.indices.push_back(graph.Coordinate(axis));
  return program_.statements.emplace_back(std::move(hoisted)).assignment.tensor;
}

}  // namespace tilepool
