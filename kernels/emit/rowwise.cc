#include "kernels/emit/rowwise.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/emit/cpu_frame.h"
#include "kernels/emit/cuda_frame.h"

namespace tilepool {
namespace {

constexpr double kLeastAheadBytes = 2048;

// Each sweep is a **phase**, and the write is the last.
class Emitter {
 public:
  Emitter(const Kernel& kernel, const Rowwise& rowwise, int axis, int lanes)
      : kernel_(kernel),
        graph_(kernel.graph),
        rowwise_(rowwise),
        axis_(axis),
        lanes_(lanes),
        is_stored_(graph_.size()) {}

  std::string ForCpu(const Target& target) && {
    AddNest(kernel_, plan_);
    plan_.AddList("kReduced", kernel_.nest.reduced);
    plan_.AddConstant("kLines", kernel_.nest.block[axis_]);
    AddSweeps();
    LineWriter writer = Writer(kernel_.StoreRoots(), WriteAxis());
    writer.AddStatement(writer.DefineStore(", streams"));
    plan_.AddFunction(Signature("void Write(const auto& at, auto lanes, bool streams"), writer);
    AddFetch(target);
    return FrameSource(kernel_, lanes_, plan_, "rowwise", "Rowwise");
  }

  std::string ForGpu(const GpuNest& nest) && {
    AddGeometry(kernel_, nest, plan_);
    plan_.AddList("kThreadBits", nest.thread_bits);
    plan_.AddList("kRepeats", nest.repeats);
    AddSweeps();
    LineWriter writer = Writer(kernel_.StoreRoots(), WriteAxis());
    writer.AddStatement(writer.DefineStore(""));
    plan_.AddFunction(Signature("void Write(const auto& at, auto lanes"), writer);
    return FrameSource(kernel_, nest, plan_, "rowwise", "Rowwise");
  }

 private:
  [[nodiscard]] int WriteAxis() const {
    return rowwise_.writes_row || axis_ < kernel_.result_rank ? axis_ : -1;
  }

  void AddSweeps() {
    plan_.AddConstant("kLineAxis", axis_);
    plan_.AddConstant("kHeld", rowwise_.held.size());
    plan_.AddConstant("kWritesRow", rowwise_.writes_row);
    plan_.AddType("Number", NameOf(graph_.real()));
    std::vector<std::string> monoids;
    for (const Reduction& sweep : rowwise_.sweeps) {
      LineWriter writer = Writer({sweep.term, sweep.kept}, axis_);
      writer.Define({sweep.term, sweep.kept}, sweep.monoid == Monoid::kSum ? sweep.term : -1);
      Hold({sweep.term, sweep.kept}, writer);
      writer.AddStatement(absl::StrFormat("return Keep(%s, %s);",
                                          writer.Line(sweep.term, sweep.type),
                                          writer.Lanes("lanes", sweep.kept)));
      plan_.AddFunction(
          Signature(absl::StrFormat("auto Term(Fixed<%d>, const auto& at, auto lanes", phase_)),
          writer);
      monoids.push_back(MonoidName(sweep));
      ++phase_;
    }
    plan_.AddType("Monoids", absl::StrFormat("Types<%s>", absl::StrJoin(monoids, ", ")));
  }

  // Every phase also takes what is held, and a line for the total of each earlier sweep.
  [[nodiscard]] std::string Signature(std::string start) const {
    absl::StrAppend(&start, ", Line<Number>* held");
    for (int sweep = 0; sweep < phase_; ++sweep) absl::StrAppend(&start, ", auto total", sweep);
    return start + ")";
  }

  [[nodiscard]] std::vector<NodeId> Needs(const std::vector<NodeId>& roots) const {
    return graph_.Reach(roots, [&](NodeId id) { return is_stored_[id]; });
  }

  // One that knows what the earlier phases left for `roots`.
  LineWriter Writer(const std::vector<NodeId>& roots, int axis) {
    LineWriter writer(kernel_, axis, lanes_);
    size_t work = 0;
    for (const NodeId id : Needs(roots)) {
      const Node& node = graph_[id];
      work += node.op == Op::kFunction && !is_stored_[id] && Has(node.axes, axis_) ? 16 : 1;
      if (is_stored_[id]) {
        writer.Provide(id, absl::StrFormat("held[%d]", PlaceOf(id)));
      } else if (node.op == Op::kSubtotal && axis >= 0 && Has(node.axes, axis)) {
        writer.Provide(id, absl::StrCat("total", node.index));
      } else if (node.op == Op::kSubtotal) {
        const char* widen = node.kind == Kind::kInteger ? "i64" : "";
        writer.Provide(id, absl::StrFormat("%s(total%d[0])", widen, node.index));
      }
    }
    work_.push_back(work);
    return writer;
  }

  [[nodiscard]] size_t PlaceOf(NodeId id) const {
    return std::ranges::find(rowwise_.held, id) - rowwise_.held.begin();
  }

  void Hold(const std::vector<NodeId>& roots, LineWriter& writer) {
    for (const NodeId id : Needs(roots)) {
      if (is_stored_[id] || PlaceOf(id) == rowwise_.held.size()) continue;
      writer.AddStatement(absl::StrFormat("held[%d] = %s;", PlaceOf(id), writer.Value(id)));
      is_stored_[id] = true;
    }
  }

  // A row's first sweep has too little arithmetic to hide memory behind, so the longest phase of an
  // earlier row asks for it. That row may be the last, so a position must not take a read to find.
  void AddFetch(const Target& target) {
    if (!rowwise_.writes_row) work_.pop_back();
    plan_.AddConstant("kFetcher", std::ranges::max_element(work_) - work_.begin());
    LineWriter writer(kernel_, axis_, lanes_);
    if (axis_ >= kernel_.result_rank && kernel_.result_rank > 0) {
      const int next = kernel_.nest.results.back();
      std::vector<NodeId> loads = graph_.Reach(kernel_.Roots());
      std::erase_if(loads, [&](NodeId id) {
        const Node& node = graph_[id];
        return !node.IsLoad() || !Has(node.axes, next) || graph_[node.operands[0]].reads ||
               graph_.TypicalVolume(node.axes) * BitsOf(node.dtype) / 8 <=
                   static_cast<double>(target.stage_cache_bytes);
      });
      const double row_bytes = 4 * std::max(graph_.TypicalVolume(kernel_.reduced_axes()), 1.0);
      writer.AddStatement(
          absl::StrFormat("at[%d] += %.0f;", next, std::ceil(kLeastAheadBytes / row_bytes)));
      AxisOrder loops = kernel_.nest.results;
      loops.insert(loops.end(), kernel_.nest.reduced.begin(), kernel_.nest.reduced.end());
      AddPrefetches(kernel_, loads, loops, writer);
    }
    plan_.AddFunction("void Fetch(auto at)", writer);
  }

  const Kernel& kernel_;
  const Graph& graph_;
  const Rowwise& rowwise_;
  int axis_;
  int lanes_;
  PlanWriter plan_;
  int phase_ = 0;
  std::vector<bool> is_stored_;  // By node: whether an earlier phase holds it.
  std::vector<size_t> work_;     // Of a line, by phase.
};

}  // namespace

std::string EmitRowwise(const Kernel& kernel, const Rowwise& rowwise, const Target& target) {
  if (const auto& nest = kernel.gpu_nest)
    return Emitter(kernel, rowwise, nest->line_axis, nest->lanes).ForGpu(*nest);
  return Emitter(kernel, rowwise, kernel.nest.line_axis, target.lanes).ForCpu(target);
}

}  // namespace tilepool
