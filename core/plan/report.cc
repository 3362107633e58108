#include "core/plan/report.h"

#include <algorithm>
#include <map>
#include <optional>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/strings/str_format.h"
#include "core/ir/analysis/flow.h"

namespace tilepool {
namespace {

// A smaller kernel's loop makes no difference.
constexpr double kLeastPointsToNote = 1 << 16;

double OperationsIn(const Graph& graph, absl::Span<const NodeId> roots, AxisSet loops) {
  const auto is_load = [&](NodeId id) { return graph[id].IsLoad(); };
  std::vector<bool> has_total(graph.size());  // That has no axes, but differs between results.
  double operations = 0;
  for (const NodeId id : graph.Reach(roots, is_load)) {
    const Node& node = graph[id];
    has_total[id] = node.op == Op::kTotal || std::ranges::any_of(node.operands, [&](NodeId part) {
                      return has_total[part];
                    });
    if (node.operands.empty() || node.IsLoad() || node.op == Op::kCast) continue;
    if (node.kind == Kind::kFloat || node.reads || has_total[id])
      operations += graph.Volume(has_total[id] ? loops : node.axes);
  }
  return operations;
}

double OperationsOf(const Kernel& kernel) {
  const Graph& graph = kernel.graph;
  const AxisSet all = kernel.result_axes() | kernel.reduced_axes();
  std::vector<NodeId> values = kernel.TermRoots();
  for (const Store& store : kernel.stores) values.push_back(store.value);
  double operations = 0;
  if (const auto* pairwise = kernel.As<Pairwise>()) {
    const double pairs = graph.Volume(all & ~pairwise->column_axes & ~pairwise->depth_axes);
    values.push_back(pairwise->score);
    operations = pairs * (pairwise->has_values() ? 2 * graph.Volume(pairwise->column_axes) : 1) *
                 static_cast<double>(pairwise->reduction.Terms().size());
    for (const Pairwise::Dot& dot : pairwise->dots) {
      values.insert(values.end(), {dot.queries, dot.keys});
      operations +=
          pairs * graph.Volume(dot.depth_axes) * (dot.measure == Measure::kProduct ? 2 : 3);
    }
  } else if (kernel.Is<Scan>()) {
    operations = graph.Volume(all);
  } else if (const auto* rowwise = kernel.As<Rowwise>()) {
    operations = graph.Volume(all) * static_cast<double>(rowwise->sweeps.size());
  } else if (const Reduction* reduction = kernel.reduction()) {
    operations = graph.Volume(all) * static_cast<double>(reduction->Terms().size());
  }
  return operations + OperationsIn(graph, values, kernel.result_axes());
}

class Reporter {
 public:
  Reporter(const Plan& plan, const Dispatch& dispatch) : plan_(plan), dispatch_(dispatch) {}

  [[nodiscard]] double Bytes() const {
    std::map<int, double> read;  // Elements, by slot.
    for (const NodeId id : graph_.Reach(kernel_.Roots())) {
      if (graph_[id].IsLoad()) read[graph_[id].index] += graph_.Volume(graph_[id].axes);
    }
    double bytes = 0;
    for (const auto& [slot, elements] : read) bytes += BytesIn(slot, elements);
    for (const Store& store : kernel_.stores)
      bytes += BytesIn(
          store.slot,
          graph_.Volume(graph_[store.position].axes |
                        (kernel_.Is<Scan>() || kernel_.Is<Tally>() ? SetOf(kernel_.left) : 0)));
    return bytes;
  }

  void AddNotes(const Target& target, std::vector<std::string>& notes) const {
    if (graph_.Volume(kernel_.result_axes() | kernel_.reduced_axes()) < kLeastPointsToNote) return;
    if (kernel_.Is<Order>() || kernel_.Is<Tally>()) return;
    if (kernel_.store().update) notes.emplace_back("its writes may collide, so each is atomic");
    const auto line_in_place = absl::Overload(
        [](const CpuSchedule& schedule) {
          const bool in_place = std::holds_alternative<InPlace>(schedule.main_loop) ||
                                std::holds_alternative<Sweeping>(schedule.main_loop) ||
                                std::holds_alternative<Scanning>(schedule.main_loop);
          return in_place ? std::optional(schedule.line_axis) : std::nullopt;
        },
        [](const GpuSchedule& schedule) {
          return schedule.nest.is_staged() ? std::nullopt
                                           : std::optional(schedule.nest.in_place().line_axis);
        });
    if (const std::optional<int> line = std::visit(line_in_place, scheduled_.on_target)) {
      NoteGathers(*line, target.lanes, notes);
      if (kernel_.Is<Contract>())
        notes.emplace_back(
            "one side of the product is short, so it runs as dot products, and not in tiles");
    } else if (kernel_.reduction() != nullptr) {
      NoteLeaf(target, notes);
    }
  }

 private:
  [[nodiscard]] const PlannedTensor& TensorIn(int slot) const {
    return plan_.tensors[dispatch_.tensors[slot]];
  }

  [[nodiscard]] double BytesIn(int slot, double elements) const {
    const TensorType& type = TensorIn(slot).type;
    return std::min(elements, static_cast<double>(type.layout.ElementCount())) *
           BitsOf(type.dtype) / 8;
  }

  void NoteGathers(int axis, int lanes, std::vector<std::string>& notes) const {
    if (axis < 0) return;
    const std::vector<Flow> flows = FlowsAlong(graph_, axis, lanes);
    const auto note = [&](int slot, NodeId position, std::string_view verb) {
      if (flows[position].IsUniform() || flows[position].IsContiguous()) return;
      std::string text = absl::StrFormat(
          "%s is %s element by element, because its elements are not adjacent along %v",
          TensorIn(slot).name, verb, graph_.axes()[axis].label);
      if (std::ranges::count(notes, text) == 0) notes.push_back(std::move(text));
    };
    for (const NodeId id :
         graph_.Reach(axis < kernel_.result_rank ? kernel_.Roots() : kernel_.TermRoots())) {
      if (graph_[id].IsLoad()) note(graph_[id].index, graph_[id].operands[0], "read");
    }
    for (const Store& store : kernel_.stores) note(store.slot, store.position, "written");
  }

  void NoteLeaf(const Target& target, std::vector<std::string>& notes) const {
    const Leaf leaf = scheduled_.launcher().partitioning().cuts().leaf;
    if (!target.gpu || leaf != Leaf::kFma || scheduled_.tuning_key.empty() ||
        target.limits().leaves.size() < 2)
      return;
    std::string cause = "an operand is not of a type that they take";
    if (kernel_.Is<Contract>() && kernel_.reduction()->monoid != Monoid::kSum) {
      cause = "they only sum";
    } else if (const auto* pairwise = kernel_.As<Pairwise>();
               pairwise != nullptr && pairwise->dots[0].measure != Measure::kProduct) {
      cause = "they only multiply, and this takes differences";
    } else if (graph_.real() == Dtype::kF32 && kernel_.Is<Contract>() &&
               kernel_.reduction()->IsFloatSum()) {
      cause = "an operand is f32, and the request does not allow tf32";
    }
    notes.push_back("it uses no tensor cores, because " + cause);
  }

  const Plan& plan_;
  const Dispatch& dispatch_;
  const ScheduledKernel& scheduled_ = plan_.KernelOf(dispatch_);
  const Kernel& kernel_ = scheduled_.kernel();
  const Graph& graph_ = kernel_.graph;
};

}  // namespace

Report Report::Of(const Plan& plan, const Dispatch& dispatch, const Target& target) {
  const Reporter reporter(plan, dispatch);
  const auto runs = static_cast<double>(dispatch.runs());
  Report report{.bytes = runs * reporter.Bytes(),
                .operations = runs * OperationsOf(plan.KernelOf(dispatch).kernel()),
                .notes = dispatch.origin.notes};
  if (!dispatch.origin.why_stored.empty())
    report.notes.insert(report.notes.begin(), dispatch.origin.why_stored);
  reporter.AddNotes(target, report.notes);
  return report;
}

}  // namespace tilepool
