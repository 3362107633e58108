#include "core/passes/versions.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "core/ir/analysis/accesses.h"
#include "core/ir/analysis/affine.h"
#include "core/ir/expression.h"
#include "core/ir/roots.h"
#include "core/passes/support/stored.h"
#include "core/passes/support/transplant.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Every element evaluates all the boxes, so they must be few.
constexpr int kMostBoxes = 4;

// An index `axis + offset`, or with an axis of -1 just the offset.
struct Shift {
  int axis = -1;
  int64_t offset = 0;
};

// One for each dimension, if the write is of a box that lies in its tensor.
std::optional<std::vector<Shift>> ShiftsOf(const Statement& statement,
                                           const PlannedTensor& tensor) {
  const Graph& graph = statement.graph;
  const Assignment& write = statement.assignment;
  if (!AreInside(graph, write.indices, tensor)) return std::nullopt;
  std::vector<Shift> shifts;
  AxisSet left = graph.Varying(SetOf(write.axes));
  for (const NodeId index : write.indices) {
    const Affine sum = Affine::Of(graph, index);
    Shift& shift = shifts.emplace_back(Shift{.offset = sum.constant});
    for (const auto& [part, multiple] : sum.multiples) {
      const Node& node = graph[part];
      if (shift.axis >= 0 || multiple != 1 || node.op != Op::kAxis || !Has(left, node.index))
        return std::nullopt;
      shift.axis = node.index;
      left &= ~Only(node.index);
    }
  }
  return left == 0 ? std::optional(shifts) : std::nullopt;
}

// Makes an update the plain write of its result.
void UpdateByReading(Statement& statement, Dtype dtype) {
  Graph& graph = statement.graph;
  Assignment& write = statement.assignment;
  const std::optional<Op> update = std::exchange(write.update, std::nullopt);
  if (!update) return;
  const Kind kind = std::max(KindOf(dtype), Kind::kInteger);
  const NodeId before = graph.Promote(graph.Read(write.tensor, dtype, write.indices), kind);
  write.value = graph.Make(*update, {before, graph.Promote(write.value, kind)});
}

// The creation of a tensor like that of `statement`, as it is after that write of a box.
Statement WholeVersionOf(const Statement& statement, const std::vector<Shift>& shifts,
                         const PlannedTensor& tensor) {
  const Graph& from = statement.graph;
  const Assignment& write = statement.assignment;
  Statement whole = EachElementOf(write.tensor, tensor, from.real());
  std::vector<GraphAxis> axes = whole.graph.axes();
  for (size_t d = 0; d < shifts.size(); ++d) {
    if (shifts[d].axis >= 0) axes[d].label = from.axes()[shifts[d].axis].label;
  }
  Graph& graph = whole.graph = Graph(std::move(axes), from.real());

  Transplant transplant(from, graph);
  transplant.PadReads();
  NodeId inside = graph.Condition(true);
  for (int d = 0; std::cmp_less(d, shifts.size()); ++d) {
    whole.assignment.indices[d] = graph.Coordinate(d);
    const auto [axis, offset] = shifts[d];
    const Expression at = Expression(graph, graph.Coordinate(d)) - offset;
    const bool dynamic = axis >= 0 && from.axes()[axis].is_dynamic();
    const Expression extent(graph, graph.Size(History::Fact::kSize, write.tensor, d,
                                              axis >= 0 ? from.axes()[axis].extent : 1, dynamic));
    if (axis >= 0) transplant.Bind(axis, at.id());
    inside = (Expression(graph, inside) & (at >= 0) & (at < extent)).id();
  }
  const Dtype dtype = tensor.type.dtype;
  inside = graph.Make(Op::kAnd, {inside, transplant.Copy(write.wanted)});
  const NodeId value = AsStored(graph, transplant.Copy(write.value), dtype);
  const NodeId before = graph.Read(write.tensor, dtype, whole.assignment.indices);
  whole.assignment.value = graph.Make(Op::kSelect, {inside, value, before});
  whole.assignment.wanted = graph.Condition(true);
  whole.position = statement.position;
  whole.origin = statement.origin;
  return whole;
}

class Versioner {
 public:
  explicit Versioner(ProgramIr& program)
      : program_(program), usage_(UsageOf(program)), states_(program.tensors.size()) {
    for (int id = 0; std::cmp_less(id, states_.size()); ++id) states_[id].version = id;
  }

  void Take(Statement& statement) {
    const int result = statement.assignment.tensor;
    for (const int tensor : ReadsOf(statement)) states_[tensor].is_fresh &= tensor == result;
    State& state = states_[result];
    const bool reduces = statement.graph[statement.assignment.value].reduces;
    if (statement.assignment.creates) {
      state.is_fresh = statement.stated == nullptr;
    } else {
      state.is_fresh = state.is_fresh && statement.stated == nullptr && Recreate(statement, state);
    }
    ReadVersions(statement);
    if (statement.assignment.creates && state.exists)
      state.version = program_.Add(program_.tensors[result]);
    statement.assignment.tensor = state.version;
    state.exists = true;
    state.reduces |= reduces;
  }

  void Finish() {
    for (int& output : program_.outputs) output = states_[output].version;
  }

 private:
  // Of a tensor of the formula's.
  struct State {
    int version = 0;  // The tensor that has its values now.
    bool exists = false;
    bool is_fresh = false;  // Creations alone have given it its values, and nothing has read them.
    bool reduces = false;   // One of those has a reduction.
  };

  // Makes a write the creation of its tensor's next version, if that is likely to fuse.
  bool Recreate(Statement& statement, const State& state) {
    Assignment& write = statement.assignment;
    const Graph& graph = statement.graph;
    const PlannedTensor& tensor = program_.tensors[write.tensor];
    const std::vector<NodeId> nodes = NodesOf(statement);
    const bool reduces = std::ranges::any_of(nodes, [&](NodeId id) { return graph[id].over != 0; });
    if (tensor.type.layout.ElementCount() == 0 || graph.Volume(SetOf(write.axes)) == 0)
      return false;

    if (CoversTensor(graph, write, tensor) && write.axes.size() == write.indices.size() &&
        graph.Varying(SetOf(write.axes)) == SetOf(write.axes)) {
      if (reduces && state.reduces) return false;
      UpdateByReading(statement, tensor.type.dtype);
      return write.creates = true;
    }
    const Usage& usage = usage_[write.tensor];
    const bool is_box = !usage.is_output && usage.writers <= 1 + kMostBoxes;
    if ((!is_box && !CoversTensor(graph, write, tensor)) || reduces || state.reduces ||
        HasCheckedReads(graph, nodes, program_.tensors)) {
      return false;
    }
    const std::optional<std::vector<Shift>> shifts = ShiftsOf(statement, tensor);
    if (!shifts) return false;
    UpdateByReading(statement, tensor.type.dtype);
    statement = WholeVersionOf(statement, *shifts, tensor);
    return statement.assignment.creates = true;
  }

  void ReadVersions(Statement& statement) const {
    const auto is_first = [&](int id) { return states_[id].version == id; };
    if (std::ranges::all_of(ReadsOf(statement), is_first)) return;
    RewriteNodes(statement, [&](NodeId, Node node) {
      if (node.IsRead()) node.index = states_[node.index].version;
      return statement.graph.Make(std::move(node));
    });
  }

  ProgramIr& program_;
  const std::vector<Usage> usage_;
  std::vector<State> states_;
};

}  // namespace

absl::Status VersionTensors(ProgramIr& program, const PassContext& context) {
  Versioner versioner(program);
  for (Statement& statement : program.statements) {
    RETURN_IF_ERROR(context.still_wanted());
    versioner.Take(statement);
  }
  versioner.Finish();
  return absl::OkStatus();
}

}  // namespace tilepool
