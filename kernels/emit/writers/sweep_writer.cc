#include "kernels/emit/writers/sweep_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tilepool {

SweepWriter::SweepWriter(const Schedule& schedule, const Rowwise& rowwise,
                         const std::vector<NodeId>& held, int axis,
                         std::function<LineWriter(int)> new_writer)
    : schedule_(schedule),
      graph_(schedule.graph),
      rowwise_(rowwise),
      held_(held),
      axis_(axis),
      new_writer_(std::move(new_writer)),
      is_stored_(graph_.size()) {}

void SweepWriter::AddTo(PlanWriter& plan, std::string_view more, std::string_view arguments) {
  AddSweeps(plan);
  LineWriter writer = WriterOfStores();
  writer.AddStatement(writer.DefineStores(arguments));
  plan.AddFunction(Signature(absl::StrCat("void Write(const auto& at, auto lanes", more)), writer);
}

void SweepWriter::AddForGpu(PlanWriter& plan) {
  AddSweeps(plan);
  LineWriter writer = WriterOfStores();
  writer.ReturnStores();
  plan.AddFunction(Signature("auto Write(const auto& at, auto lanes"), writer);
}

LineWriter SweepWriter::WriterOfStores() {
  const Kernel& kernel = *schedule_.kernel;
  return Writer(kernel.StoreRoots(),
                rowwise_.writes_row || axis_ < kernel.result_rank ? axis_ : -1);
}

int64_t SweepWriter::LongestPhase() const {
  return std::max_element(work_.begin(), work_.end() - (rowwise_.writes_row ? 0 : 1)) -
         work_.begin();
}

void SweepWriter::AddSweeps(PlanWriter& plan) {
  plan.AddConstant("kLineAxis", axis_);
  plan.AddConstant("kHeld", held_.size());
  plan.AddConstant("kWritesRow", rowwise_.writes_row);
  plan.AddType("Number", NameOf(graph_.real()));
  std::vector<std::string> monoids;
  for (const Reduction& sweep : rowwise_.sweeps) {
    LineWriter writer = Writer({sweep.term, sweep.kept}, axis_);
    writer.Define({sweep.term, sweep.kept}, sweep.monoid == Monoid::kSum ? sweep.term : -1);
    Hold({sweep.term, sweep.kept}, writer);
    writer.AddStatement(absl::StrFormat("return Keep(%s, %s);", writer.Line(sweep.term, sweep.type),
                                        writer.Lanes("lanes", sweep.kept)));
    plan.AddFunction(
        Signature(absl::StrFormat("auto Term(Fixed<%d>, const auto& at, auto lanes", phase_)),
        writer);
    monoids.push_back(MonoidName(schedule_, sweep));
    ++phase_;
  }
  plan.AddType("Monoids", absl::StrFormat("Types<%s>", absl::StrJoin(monoids, ", ")));
}

// Every phase also takes what is held, and a line for the total of each earlier sweep.
std::string SweepWriter::Signature(std::string start) const {
  absl::StrAppend(&start, ", Line<Number>* held");
  for (int sweep = 0; sweep < phase_; ++sweep) absl::StrAppend(&start, ", auto total", sweep);
  return start + ")";
}

std::vector<NodeId> SweepWriter::Needs(const std::vector<NodeId>& roots) const {
  return graph_.Reach(roots, [&](NodeId id) { return is_stored_[id]; });
}

// One that knows what the earlier phases left for `roots`.
LineWriter SweepWriter::Writer(const std::vector<NodeId>& roots, int axis) {
  LineWriter writer = new_writer_(axis);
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

size_t SweepWriter::PlaceOf(NodeId id) const {
  return std::ranges::find(held_, id) - held_.begin();
}

void SweepWriter::Hold(const std::vector<NodeId>& roots, LineWriter& writer) {
  for (const NodeId id : Needs(roots)) {
    if (is_stored_[id] || PlaceOf(id) == held_.size()) continue;
    writer.Define({id});  // It may so far have been only a step in a table.
    writer.AddStatement(absl::StrFormat("held[%d] = %s;", PlaceOf(id), writer.Value(id)));
    is_stored_[id] = true;
  }
}

}  // namespace tilepool
