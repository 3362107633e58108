#include "kernels/emit/cpu.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/emit/plan_writer.h"

namespace tilepool {
namespace {

int LineOf(const AxisOrder& order) { return order.empty() ? -1 : order.back(); }

class Emitter {
 public:
  Emitter(const Kernel& kernel, int lanes) : kernel_(kernel), nest_(kernel.nest), lanes_(lanes) {}

  std::string Run() && {
    std::vector<int64_t> whole(kernel_.rank(), -1);
    for (const int axis : Members(nest_.whole)) whole[axis] = kernel_.graph.axes()[axis].extent;
    plan_.AddList("kWhole", whole);
    plan_.AddList("kResults", nest_.results);
    plan_.AddConstant("kPeels", nest_.peels);

    std::string_view header = "map";
    std::string_view family = "Map";
    if (kernel_.reduction) {
      const Reduction& reduction = *kernel_.reduction;
      plan_.AddList("kReduced", nest_.reduced);
      plan_.AddMonoid(reduction);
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
        "#include \"kernels/families/cpu/%s.h\"\n\n"
        "using namespace tilepool::tile;\n"
        "static_assert(kLanes == %d);\n\n"
        "%sTILE_KERNEL(%s, Plan)\n",
        header, lanes_, plan_.Definition(kernel_), family);
  }

 private:
  void AddInPlace(const Reduction& reduction) {
    plan_.AddConstant("kLineAxis", nest_.line_axis);
    plan_.AddList("kBlock", nest_.block);

    plan_.AddBounds(kernel_, lanes_);

    LineWriter term(kernel_, nest_.line_axis, lanes_);
    term.Define(kernel_.TermRoots(), reduction.monoid == Monoid::kSum ? reduction.term : -1);
    term.AddStatement(absl::StrFormat("return Keep(%s, %s);",
                                      term.Line(reduction.term, reduction.type),
                                      term.Lanes("lanes", reduction.kept)));
    plan_.AddFunction("auto Term(const auto& at, auto lanes)", term);
  }

  void AddStaged(const Contraction& contraction, const Staging& staging, Dtype type) {
    std::string leaf = "FmaLeaf<Monoid>";
    if (staging.column_type == Dtype::kBf16) {
      leaf = "Bf16Leaf";
    } else if (staging.column_type != type) {
      leaf = absl::StrFormat("Int8Leaf<%v, %v>", staging.column_type == Dtype::kI8, staging.biased);
    }
    plan_.AddType("Leaf", leaf);
    plan_.AddConstant("kBlockRows", staging.block_rows);
    plan_.AddConstant("kBlockLines", staging.block_lines);
    plan_.AddConstant("kRowsInPlace", staging.rows_in_place);
    plan_.AddConstant("kPitch", staging.row_pitch);
    AddNotes("Write", kernel_.StoreRoots(), LineOf(nest_.results), contraction.row_axes);
    AddOperand("Rows", contraction.rows, contraction.row_axes, staging.rows_by_depth, type);
    AddOperand("Columns", contraction.columns, contraction.column_axes, staging.columns_by_depth,
               type);
  }

  void AddOperand(std::string_view name, NodeId operand, AxisSet own, bool by_depth, Dtype type) {
    AxisOrder width = nest_.results;
    std::erase_if(width, [&](int axis) { return !Has(own, axis); });
    plan_.AddList(absl::StrCat("k", name), width);
    plan_.AddConstant(absl::StrCat("k", name, "ByDepth"), by_depth);
    const int line = LineOf(by_depth ? nest_.reduced : width);
    AddNotes(name, {operand}, line, by_depth ? own : kernel_.reduced_axes());
    LineWriter writer(kernel_, line, lanes_);
    writer.Define({operand});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Line(operand, type)));
    plan_.AddFunction(absl::StrFormat("Line<%v> %s(const auto& at, auto lanes)", type, name),
                      writer);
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
    plan_.AddFunction(absl::StrFormat("void Note%s(const auto& at, auto note)", name), writer);
  }

  void AddWrite() {
    LineWriter writer(kernel_, LineOf(nest_.results), lanes_);
    writer.AddStatement(writer.DefineStore(kernel_.reduction ? "" : ", streams"));
    plan_.AddFunction(kernel_.reduction ? "void Write(const auto& at, auto lanes, auto total)"
                                        : "void Write(const auto& at, auto lanes, bool streams)",
                      writer);
  }

  const Kernel& kernel_;
  const Nest& nest_;
  int lanes_;
  PlanWriter plan_;
};

}  // namespace

std::string EmitForCpu(const Kernel& kernel, int lanes) { return Emitter(kernel, lanes).Run(); }

}  // namespace tilepool
