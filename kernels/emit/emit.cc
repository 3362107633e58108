#include "kernels/emit/emit.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/emit/line_writer.h"

namespace tilepool {
namespace {

constexpr auto kMonoidNames =
    std::to_array<std::string_view>({"Sum", "Product", "Max", "Min", "ArgMax", "ArgMin"});

int LineOf(const AxisOrder& order) { return order.empty() ? -1 : order.back(); }

class Emitter {
 public:
  Emitter(const Kernel& kernel, const Target& target)
      : kernel_(kernel), nest_(kernel.nest), lanes_(target.lanes) {}

  std::string Run() && {
    std::vector<int64_t> whole(kernel_.rank(), -1);
    for (const int axis : Members(nest_.whole)) whole[axis] = kernel_.graph.axes()[axis].extent;
    AddList("kWhole", whole);
    AddList("kResults", nest_.results);
    AddConstant("kPeels", nest_.peels);

    std::string_view header = "map";
    std::string_view family = "Map";
    if (kernel_.reduction) {
      const Reduction& reduction = *kernel_.reduction;
      AddList("kReduced", nest_.reduced);
      absl::StrAppendFormat(
          &members_, "  using Monoid = %s<%v%s>;\n",
          kMonoidNames[static_cast<size_t>(reduction.monoid)], reduction.type,
          reduction.position_type ? absl::StrCat(", ", *reduction.position_type) : "");
      if (kernel_.contraction && nest_.staging) {
        header = "contract";
        family = "Contract";
        AddStaged(*kernel_.contraction, *nest_.staging, reduction.type);
      } else {
        header = "reduce";
        family = "Reduce";
        AddInPlace(reduction);
      }
    }
    AddWrite();
    return absl::StrFormat(
        "#include \"kernels/families/%s.h\"\n\n"
        "using namespace tilepool::tile;\n"
        "static_assert(kLanes == %d);\n\n"
        "namespace {\n\n"
        "struct Plan : PlanBase<%d> {\n"
        "  using PlanBase::PlanBase;\n%s};\n\n"
        "}  // namespace\n\n"
        "TILE_KERNEL(%s, Plan)\n",
        header, lanes_, kernel_.slots.size() + kernel_.Parameters().size(), members_ + functions_,
        family);
  }

 private:
  void AddInPlace(const Reduction& reduction) {
    AddConstant("kLineAxis", nest_.line_axis);
    AddList("kBlock", nest_.block);

    AddConstant("kBoundedAxis", reduction.bounds ? reduction.bounds->axis : -1);

    LineWriter term(kernel_, nest_.line_axis, lanes_);
    term.Define(kernel_.TermRoots(), reduction.monoid == Monoid::kSum ? reduction.term : -1);
    term.AddStatement(absl::StrFormat("return Keep(%s, %s);",
                                      term.Line(reduction.term, reduction.type),
                                      term.Lanes("lanes", reduction.kept)));
    AddFunction("auto Term(const auto& at, auto lanes)", term);

    if (!reduction.bounds) return;
    const auto& [axis, begin, end] = *reduction.bounds;
    LineWriter bounds(kernel_, -1, lanes_);
    bounds.Define({begin, end});
    bounds.AddStatement(
        absl::StrFormat("return {%s, %s};", bounds.Value(begin), bounds.Value(end)));
    AddFunction("Span Bounds(const auto& at, AllLanes lanes = {})", bounds);
  }

  void AddStaged(const Contraction& contraction, const Staging& staging, Dtype type) {
    std::string leaf = "FmaLeaf<Monoid>";
    if (staging.column_type == Dtype::kBf16) {
      leaf = "Bf16Leaf";
    } else if (staging.column_type != type) {
      leaf = absl::StrFormat("Int8Leaf<%v, %v>", staging.column_type == Dtype::kI8, staging.biased);
    }
    absl::StrAppendFormat(&members_, "  using Leaf = %s;\n", leaf);
    AddConstant("kBlockRows", staging.block_rows);
    AddConstant("kBlockLines", staging.block_lines);
    AddConstant("kRowsInPlace", staging.rows_in_place);
    AddConstant("kPitch", staging.row_pitch);
    AddNotes("Write", kernel_.StoreRoots(), LineOf(nest_.results), contraction.row_axes);
    AddOperand("Rows", contraction.rows, contraction.row_axes, staging.rows_by_depth, type);
    AddOperand("Columns", contraction.columns, contraction.column_axes, staging.columns_by_depth,
               type);
  }

  void AddOperand(std::string_view name, NodeId operand, AxisSet own, bool by_depth, Dtype type) {
    AxisOrder width = nest_.results;
    std::erase_if(width, [&](int axis) { return !Has(own, axis); });
    AddList(absl::StrCat("k", name), width);
    AddConstant(absl::StrCat("k", name, "ByDepth"), by_depth);
    const int line = LineOf(by_depth ? nest_.reduced : width);
    AddNotes(name, {operand}, line, by_depth ? own : kernel_.reduced_axes());
    LineWriter writer(kernel_, line, lanes_);
    writer.Define({operand});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Line(operand, type)));
    AddFunction(absl::StrFormat("Line<%v> %s(const auto& at, auto lanes)", type, name), writer);
  }

  // The accesses of `roots` that are worth fetching ahead: those that are contiguous along `line`,
  // and move on along one of `others`. Their positions must not take a read to find.
  void AddNotes(std::string_view name, const std::vector<NodeId>& roots, int line, AxisSet others) {
    const Graph& graph = kernel_.graph;
    LineWriter writer(kernel_, line, lanes_);
    const auto note = [&](Dtype dtype, int slot, NodeId position) {
      if (!writer.IsContiguous(position) || graph[position].reads ||
          (graph[position].axes & others) == 0)
        return;
      writer.Define({position});
      writer.AddStatement(absl::StrFormat("note(tensor<%s>(%d), %s);", FormatName(dtype), slot,
                                          writer.Value(position)));
    };
    for (const NodeId id : graph.Reach(roots)) {
      if (graph[id].IsLoad()) note(graph[id].dtype, graph[id].index, graph[id].operands[0]);
    }
    if (roots == kernel_.StoreRoots())
      note(kernel_.store.dtype, kernel_.store.slot, kernel_.store.position);
    AddFunction(absl::StrFormat("void Note%s(const auto& at, auto note)", name), writer);
  }

  void AddWrite() {
    const Store& store = kernel_.store;
    LineWriter writer(kernel_, LineOf(nest_.results), lanes_);
    writer.Define(kernel_.StoreRoots());
    std::string lanes = writer.Lanes("lanes", store.wanted);
    if (!kernel_.graph.IsTrue(store.inside)) {
      writer.AddStatement(
          absl::StrFormat("Check(%s, %s, kWriteFault);", lanes, writer.Value(store.inside)));
      lanes = writer.Lanes(lanes, store.inside);
    }
    const bool contiguous = writer.IsContiguous(store.position) && !store.adds_atomically;
    std::string_view verb = "Store";
    if (!contiguous) verb = store.adds_atomically ? "AddInto" : "Scatter";
    if (contiguous && !kernel_.reduction) lanes += ", streams";
    const bool adds_integers = store.adds_atomically && KindOf(store.dtype) != Kind::kFloat;
    writer.AddStatement(absl::StrFormat(
        "tensor<%s>(%d).%s(%s, %s, %s);", FormatName(store.dtype), store.slot, verb,
        contiguous ? writer.Value(store.position) : writer.Line(store.position),
        adds_integers ? writer.Line(store.value, Dtype::kI64) : writer.Line(store.value), lanes));
    AddFunction(kernel_.reduction ? "void Write(const auto& at, auto lanes, auto total)"
                                  : "void Write(const auto& at, auto lanes, bool streams)",
                writer);
  }

  void AddConstant(std::string_view name, auto value) {
    absl::StrAppendFormat(&members_, "  static constexpr auto %s = %v;\n", name, value);
  }

  void AddList(std::string_view name, const auto& values) {
    absl::StrAppendFormat(&members_, "  static constexpr List %s = {%s};\n", name,
                          absl::StrJoin(values, ", "));
  }

  void AddFunction(std::string_view signature, const LineWriter& writer) {
    absl::StrAppendFormat(&functions_, "\n  TILE_INLINE %s {\n%s  }\n", signature, writer.body());
  }

  const Kernel& kernel_;
  const Nest& nest_;
  int lanes_;
  std::string members_;
  std::string functions_;
};

}  // namespace

std::string Emit(const Kernel& kernel, const Target& target) {
  return Emitter(kernel, target).Run();
}

}  // namespace tilepool
