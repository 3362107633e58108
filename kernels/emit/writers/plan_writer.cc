#include "kernels/emit/writers/plan_writer.h"

#include <array>

#include "absl/strings/str_replace.h"

namespace tilepool {

void PlanWriter::AddType(std::string_view name, std::string_view type) {
  absl::StrAppendFormat(&members_, "  using %s = %s;\n", name, type);
}

void PlanWriter::AddStruct(std::string_view name, const PlanWriter& inner) {
  absl::StrAppendFormat(&members_, "  struct %s {\n  %s};\n", name,
                        absl::StrReplaceAll(inner.members_, {{"\n", "\n  "}}));
}

void PlanWriter::AddFunction(std::string_view signature, const LineWriter& writer) {
  absl::StrAppendFormat(&functions_, "\n  TILE_INLINE %s {\n%s  }\n", signature, writer.body());
}

std::string TermsOf(const std::vector<std::string>& lines) {
  return lines.size() == 1 ? lines[0] : absl::StrCat("Together(", absl::StrJoin(lines, ", "), ")");
}

std::string MonoidName(const Schedule& schedule, const Reduction& reduction) {
  if (!reduction.siblings.empty()) {
    return absl::StrFormat("Siblings<%s, %d>", MonoidName(schedule, {.type = reduction.type}),
                           reduction.Terms().size());
  }
  if (schedule.run > 0 && reduction.IsFloatSum())
    return absl::StrFormat("LongSum<%v, %d>", reduction.type, schedule.run);
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Sum", "Product", "Max", "Min", "ArgMax", "ArgMin", "LogSumExp"});
  return absl::StrFormat(
      "%s<%v%s>", kNames[static_cast<size_t>(reduction.monoid)], reduction.type,
      reduction.position_type ? absl::StrCat(", ", *reduction.position_type) : "");
}

void PlanWriter::AddTerm(std::string_view signature, absl::Span<const NodeId> terms, Dtype type,
                         NodeId kept, LineWriter writer) {
  writer.Define(terms);
  writer.Define({kept});
  std::vector<std::string> lines;
  for (const NodeId term : terms) lines.push_back(writer.Line(term, type));
  writer.AddStatement(
      absl::StrFormat("return Keep(%s, %s);", TermsOf(lines), writer.Lanes("lanes", kept)));
  AddFunction(signature, writer);
}

void PlanWriter::AddScan(const Scan& scan, LineWriter writer) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"Sum", "Product", "Max", "Min", "LogSumExp", "Recurrence"});
  AddType("Monoid",
          absl::StrFormat("%s<%v>", kNames[static_cast<size_t>(scan.running)], scan.type));
  std::vector<NodeId> terms = {scan.term};
  if (scan.factor) terms.insert(terms.begin(), *scan.factor);
  AddTerm(kTermSignature, terms, scan.type, scan.kept, std::move(writer));
}

void PlanWriter::AddRanking(const Ranking& ranking) {
  AddType("Key", NameOf(ranking.type()));
  AddConstant("kRankAxis", ranking.rank_axis);
  AddList("kWordAxes", Members(ranking.axes() & ~Only(ranking.rank_axis)));
}

void PlanWriter::AddTally(const Graph& graph, const Tally& tally,
                          absl::FunctionRef<LineWriter(int axis)> new_writer) {
  NodeId total = 0;
  while (graph[total].op != Op::kTotal) ++total;
  AddType("Count", NameOf(graph[total].dtype));
  AddConstant("kBinAxis", tally.bin_axis);
  AddTerm(kTermSignature, {tally.digit}, Dtype::kI32, tally.kept, new_writer(tally.term_axis));
  if (!tally.start) return;
  LineWriter writer = new_writer(tally.bin_axis);
  writer.Define({*tally.start});
  writer.AddStatement(absl::StrFormat("return %s;", writer.Line(*tally.start, graph[total].dtype)));
  AddFunction("auto Start(const auto& at, auto lanes)", writer);
}

void PlanWriter::AddBounds(const std::optional<WalkBounds>& bounds, LineWriter writer) {
  AddConstant("kBoundedAxis", bounds ? bounds->axis : -1);
  if (!bounds) return;
  writer.Define({bounds->begin, bounds->end});
  writer.AddStatement(
      absl::StrFormat("return {%s, %s};", writer.Value(bounds->begin), writer.Value(bounds->end)));
  AddFunction("Span Bounds(const auto& at, AllLanes lanes = {})", writer);
}

std::string PlanWriter::Definition(const Schedule& schedule) const {
  return absl::StrFormat(
      "namespace {\n\n"
      "struct Plan : PlanBase<%d> {\n"
      "  using PlanBase::PlanBase;\n%s%s};\n\n"
      "}  // namespace\n\n",
      schedule.kernel->slots.size() + schedule.Parameters().size(), members_, functions_);
}

}  // namespace tilepool
