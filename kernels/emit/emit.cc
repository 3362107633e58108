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
    if (!kernel_.reduction) {
      AddConstant("kStreams", nest_.streams);
    } else {
      const Reduction& reduction = *kernel_.reduction;
      AddList("kReduced", nest_.reduced);
      absl::StrAppendFormat(&members_, "  using Monoid = %s<%v>;\n",
                            kMonoidNames[static_cast<size_t>(reduction.monoid)], reduction.type);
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
        header, lanes_, kernel_.slots.size() + kernel_.Parameters().size(), members_, family);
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
    AddConstant("kPitch", staging.row_pitch);
    AddOperand("Rows", contraction.rows, contraction.row_axes, staging.rows_by_depth, type);
    AddOperand("Columns", contraction.columns, contraction.column_axes, staging.columns_by_depth,
               type);
  }

  void AddOperand(std::string_view name, NodeId operand, AxisSet own, bool by_depth, Dtype type) {
    AxisOrder width = nest_.results;
    std::erase_if(width, [&](int axis) { return !Has(own, axis); });
    AddList(absl::StrCat("k", name), width);
    AddConstant(absl::StrCat("k", name, "ByDepth"), by_depth);
    LineWriter writer(kernel_, LineOf(by_depth ? nest_.reduced : width), lanes_);
    writer.Define({operand});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Line(operand, type)));
    AddFunction(absl::StrFormat("Line<%v> %s(const auto& at, auto lanes)", type, name), writer);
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
    std::string_view verb = nest_.streams ? "Stream" : "Store";
    if (!contiguous) verb = store.adds_atomically ? "AddInto" : "Scatter";
    const bool adds_integers = store.adds_atomically && KindOf(store.dtype) != Kind::kFloat;
    writer.AddStatement(absl::StrFormat(
        "tensor<%s>(%d).%s(%s, %s, %s);", FormatName(store.dtype), store.slot, verb,
        contiguous ? writer.Value(store.position) : writer.Line(store.position),
        adds_integers ? writer.Line(store.value, Dtype::kI64) : writer.Line(store.value), lanes));
    AddFunction(kernel_.reduction ? "void Write(const auto& at, auto lanes, auto total)"
                                  : "void Write(const auto& at, auto lanes)",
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
    absl::StrAppendFormat(&members_, "\n  TILE_INLINE %s {\n%s  }\n", signature, writer.body());
  }

  const Kernel& kernel_;
  const Nest& nest_;
  int lanes_;
  std::string members_;
};

}  // namespace

std::string Emit(const Kernel& kernel, const Target& target) {
  return Emitter(kernel, target).Run();
}

}  // namespace tilepool
