#include "core/passes/rewrite/tables.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "core/ir/analysis/contraction.h"

namespace tilepool::rewrite {
namespace {

// For one point, in simple operations.
constexpr double kPolynomialCost = 16;
constexpr double kLibraryCost = 640;  // A call for each lane.

// A table is a kernel. It must save about ten launches, and be read many times over.
constexpr double kLeastTableSaving = 1 << 21;
constexpr double kLeastRepeats = 8;
constexpr double kMostElements = 1 << 22;
constexpr size_t kMostTables = 8;

constexpr double kMostUnstaged = 4;  // A contraction with no more rows than this runs in place.
constexpr double kLongWindow = 8;    // From so many taps on, lines run along them.

double CostOf(const Graph& graph, const Node& node) {
  if (node.op == Op::kPower) return kLibraryCost;
  if (node.op != Op::kFunction) return 0;
  const std::string_view name = kFunctions[node.index];
  if (name == "floor" || name == "ceil" || name == "round" || name == "trunc" ||
      name == "copysign" || name.ends_with("sqrt"))
    return 0;
  return graph.real() == Dtype::kF64 ? kLibraryCost : kPolynomialCost;
}

// The points at which a kernel evaluates some expressions.
struct Context {
  AxisSet axes;
  AxisSet reduced = 0;
  AxisSet line = 0;  // If it has any axis, only what reads that is evaluated for every point.
  double least_cost = kPolynomialCost;
};

class Tabulator {
 public:
  explicit Tabulator(Draft& draft) : draft_(draft), graph_(draft.graph()) {}

  void Run() {
    for (Assignment& assignment : std::exchange(draft_.ahead(), {})) {
      TakeTables(assignment);
      draft_.ahead().push_back(std::move(assignment));
    }
    TakeTables(draft_.last());
  }

 private:
  void TakeTables(Assignment& assignment) {
    for (const NodeId id : graph_.Reach({assignment.value})) {
      const Node node = graph_[id];
      if (node.op != Op::kReduce || IsStaged(node)) continue;
      Search(node.operands[0], {.axes = node.axes | node.over, .reduced = node.over});
    }
    if (!graph_[assignment.value].reduces && !assignment.axes.empty()) {
      // A map waits for memory, which hides one function.
      Context context{
          .axes = 0, .line = Only(assignment.axes.back()), .least_cost = 2 * kPolynomialCost};
      for (const int axis : assignment.axes) context.axes |= Only(axis);
      Search(assignment.value, context);
    }
    if (tables_.empty()) return;
    draft_.Rewrite(assignment, [&](NodeId id, Node node) {
      const auto table = tables_.find(id);
      return table != tables_.end() ? table->second : graph_.Make(std::move(node));
    });
  }

  bool IsStaged(const Node& reduction) {
    return std::ranges::all_of(OwnAxesOf(graph_, reduction),
                               [&](AxisSet own) { return draft_.Volume(own) > kMostUnstaged; });
  }

  // Makes a table of each largest expression in `root` that deserves one.
  void Search(NodeId root, const Context& context) {
    std::vector<NodeId> found;
    static_cast<void>(graph_.Reach({root}, [&](NodeId id) {
      if (graph_[id].over != 0 || tables_.contains(id)) return true;
      if (!IsSmall(graph_[id], context)) return false;
      if (IsCostly(id, context)) found.push_back(id);
      return true;
    }));
    for (const NodeId id : found) {
      if (tables_.size() == kMostTables) return;
      draft_.Store("table", AxesOf(id, context), id);
      tables_[id] = draft_.Read(draft_.ahead().back());
    }
  }

  [[nodiscard]] bool IsSmall(const Node& node, const Context& context) const {
    return node.kind == Kind::kFloat && !node.reduces && draft_.Fits(node.axes) &&
           draft_.Volume(context.axes & ~node.axes) >= kLeastRepeats &&
           draft_.ActualVolume(node.axes) <= kMostElements;
  }

  [[nodiscard]] bool IsCostly(NodeId root, const Context& context) const {
    double cost = 0;
    for (const NodeId id : graph_.Reach({root})) {
      const AxisSet axes = graph_[id].axes;
      if (axes != 0 && (context.line & ~axes) == 0) cost += CostOf(graph_, graph_[id]);
    }
    return cost >= context.least_cost && cost * draft_.Volume(context.axes) >= kLeastTableSaving;
  }

  // The last is the one along which lines are likely to run.
  [[nodiscard]] std::vector<int> AxesOf(NodeId id, const Context& context) const {
    std::vector<int> axes = draft_.InOrder(graph_[id].axes);
    const bool taps_last = draft_.Volume(context.reduced) >= kLongWindow;
    std::ranges::stable_partition(
        axes, [&](int axis) { return Has(context.reduced, axis) != taps_last; });
    return axes;
  }

  Draft& draft_;
  Graph& graph_;
  std::map<NodeId, NodeId> tables_;  // A read of each expression's.
};

}  // namespace

void Tabulate(Draft& draft) { Tabulator(draft).Run(); }

}  // namespace tilepool::rewrite
