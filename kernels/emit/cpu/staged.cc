#include "kernels/emit/cpu/staged.h"

#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/schedule/chain.h"
#include "core/schedule/cpu/machine.h"
#include "core/schedule/cpu/runs.h"
#include "core/schedule/cpu/staging.h"
#include "kernels/emit/cpu/frame.h"

namespace tilepool {
namespace {

std::string FunctionOfPoint(const LineWriter& writer) {
  return absl::StrFormat("[&](const auto& at) TILE_LAMBDA {\n  %s  }",
                         absl::StrReplaceAll(writer.body(), {{"\n", "\n  "}}));
}

class StagedEmitter {
 public:
  StagedEmitter(const CpuSchedule& schedule, const Staging& staging, int lanes)
      : schedule_(schedule), lanes_(lanes), covered_(staging.covered) {}

  std::string Run(const Staging& staging) && {
    const Reduction& reduction = std::get<Contract>(kernel_.family).reduction;
    AddNest(schedule_, plan_);
    plan_.AddList("kReduced", schedule_.reduced);
    plan_.AddType("Monoid", MonoidName(schedule_, reduction));
    AddStaged(staging.product, staging, staging.byte_groups ? Dtype::kI32 : reduction.type);
    if (staging.byte_groups) AddScales(*staging.byte_groups);
    AddWrite(schedule_, staging.transposed.empty() ? schedule_.results : staging.transposed, lanes_,
             plan_);
    return staging.byte_groups
               ? FrameSource(schedule_, lanes_, plan_, "scaled_contract", "ContractScaled")
               : FrameSource(schedule_, lanes_, plan_, "contract", "Contract");
  }

 private:
  void AddStaged(const Contraction& contraction, const Staging& staging, Dtype type) {
    std::string leaf = "FmaLeaf<Monoid>";
    if (staging.byte_groups) {
      leaf = "ByteLeaf";
    } else if (staging.column_type == Dtype::kBf16) {
      leaf = staging.uses_amx ? "Bf16MatrixLeaf" : "Bf16Leaf";
    } else if (staging.column_type == Dtype::kI16) {
      leaf = "Int16Leaf";
    } else if (staging.uses_amx) {
      leaf = absl::StrFormat("Int8MatrixLeaf<%v, %v>", staging.row_type == Dtype::kI8,
                             staging.column_type == Dtype::kI8);
    } else if (staging.column_type != type) {
      leaf = absl::StrFormat("Int8Leaf<%v, %v>", staging.column_type == Dtype::kI8, staging.biased);
    }
    plan_.AddType("Leaf", leaf);
    plan_.AddConstant("kBlockRows", staging.block_rows);
    plan_.AddConstant("kBlockLines", staging.block_lines);
    plan_.AddConstant("kRowsInPlace", staging.rows_in_place);
    plan_.AddConstant("kPitch", staging.row_pitch);
    plan_.AddBounds(schedule_.bounds, LineWriter(schedule_, -1, lanes_));
    AddTrims(staging.trims);
    if (staging.rows_in_place) AddSegments(contraction.rows, staging.row_run);
    const Groups groups = GroupsOf(schedule_, staging);
    const bool transposes_sums = !staging.transposed.empty();
    plan_.AddList("kTransposed", staging.transposed);
    const AxisOrder write_run =
        FindRun(schedule_, {}, transposes_sums ? groups.rows : groups.columns, covered_);
    plan_.AddList("kWriteRun", write_run);
    plan_.AddConstant("kWritesBlocks", write_run == groups.columns && MayWriteBlocks(staging));
    AddNotes("Write", kernel_.StoreRoots(),
             transposes_sums ? contraction.column_axes : contraction.row_axes);
    AddOperand("Rows", contraction.rows, contraction.row_axes, staging.rows_by_depth, type);
    AddOperand("Columns", contraction.columns, contraction.column_axes, staging.columns_by_depth,
               type);
  }

  // A block's rows must fill lines of the cache, since parts of one are slow to stream.
  [[nodiscard]] bool MayWriteBlocks(const Staging& staging) const {
    const int row_bits = staging.block_lines * lanes_ * BitsOf(kernel_.store().dtype);
    return !staging.uses_amx && !staging.byte_groups && row_bits % kCacheLineBits == 0;
  }

  void AddTrims(const std::vector<Staging::Trim>& trims) {
    AxisOrder axes;
    for (const auto& [axis, kept] : trims) {
      LineWriter writer(schedule_, -1, lanes_);
      writer.Define({kept});
      writer.AddStatement(absl::StrFormat("return %s;", writer.Value(kept)));
      plan_.AddFunction(
          absl::StrFormat("bool Keeps(Fixed<%d>, const auto& at, AllLanes lanes = {})", axis),
          writer);
      axes.push_back(axis);
    }
    plan_.AddList("kTrimmed", axes);
  }

  void AddScales(const ByteGroups& groups) {
    plan_.AddConstant("kRowOffset", groups.row_offset);
    for (const auto& [name, scale] :
         {std::pair("Row", groups.row_scale), {"Column", groups.column_scale}}) {
      LineWriter writer(schedule_, -1, lanes_);
      writer.Define({scale});
      writer.AddStatement(absl::StrFormat("return %s;", writer.Value(scale)));
      plan_.AddFunction(absl::StrFormat("f32 %sScale(const auto& at, AllLanes lanes = {})", name),
                        writer);
    }
  }

  void AddSegments(NodeId load, const AxisOrder& run) {
    plan_.AddList("kSegments",
                  AxisOrder(schedule_.reduced.begin(), schedule_.reduced.end() - std::ssize(run)));
    plan_.AddList("kSegment", run);
    LineWriter address(schedule_, -1, lanes_);
    address.AddStatement(
        absl::StrFormat("return %s;", DefineAddress(schedule_.graph[load], address)));
    plan_.AddFunction("u64 RowAddress(const auto& at, AllLanes lanes = {})", address);

    const NodeId inside = schedule_.graph[load].operands[1];
    AxisOrder padded = run;
    std::erase_if(padded, [&](int axis) { return !Has(schedule_.graph[inside].axes, axis); });
    plan_.AddList("kPadded", padded);
    LineWriter test(schedule_, LineOf(padded), lanes_);
    test.Define({inside});
    test.AddStatement(absl::StrFormat("return Any(Both(lanes, Not(%s)));", test.Value(inside)));
    plan_.AddFunction("bool IsPadding(const auto& at, auto lanes)", test);
  }

  void AddOperand(std::string_view name, NodeId operand, AxisSet own, bool by_depth, Dtype type) {
    AxisOrder width = schedule_.results;
    std::erase_if(width, [&](int axis) { return !Has(own, axis); });
    plan_.AddList(absl::StrCat("k", name), width);
    plan_.AddConstant(absl::StrCat("k", name, "ByDepth"), by_depth);
    const AxisOrder& order = by_depth ? schedule_.reduced : width;
    plan_.AddList(absl::StrCat("k", name, "Run"), FindRun(schedule_, {operand}, order, covered_));
    AddNotes(name, {operand}, by_depth ? own : kernel_.reduced_axes());
    LineWriter writer(schedule_, LineOf(order), lanes_);
    writer.Define({operand});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Line(operand, type)));
    plan_.AddFunction(absl::StrFormat("Line<%v> %s(const auto& at, auto lanes)", type, name),
                      writer);
  }

  // The accesses of `roots` that are worth fetching ahead: those that come in runs, and move on
  // along one of `others`. Their positions must not take a read to find.
  void AddNotes(std::string_view name, const std::vector<NodeId>& roots, AxisSet others) {
    const Graph& graph = schedule_.graph;
    LineWriter writer(schedule_, -1, lanes_);
    const auto note = [&](Dtype dtype, int slot, NodeId position) {
      if (graph[position].reads || (graph[position].axes & others) == 0) return;
      const AxisSet run = DenseAxes(graph, position, dtype, covered_);
      if (run == 0) return;
      LineWriter inner(schedule_, -1, lanes_);
      inner.Define({position});
      inner.AddStatement(absl::StrFormat("return %s;", inner.Value(position)));
      writer.AddStatement(absl::StrFormat("runs.Add<Plan, List{%s}>(box, tensor<%s>(%d), %s);",
                                          absl::StrJoin(Members(graph[position].axes & ~run), ", "),
                                          FormatName(dtype), slot, FunctionOfPoint(inner)));
    };
    for (const NodeId id : graph.Reach(roots)) {
      if (graph[id].IsLoad()) note(graph[id].dtype, graph[id].index, graph[id].operands[0]);
    }
    if (roots == kernel_.StoreRoots()) {
      writer.AddStatement("if (streams) return;");
      for (const Store& store : kernel_.stores) note(store.dtype, store.slot, store.position);
    }
    plan_.AddFunction(
        absl::StrFormat("void Note%s(const auto& box, Runs& runs, bool streams = false)", name),
        writer);
  }

  const CpuSchedule& schedule_;
  const Kernel& kernel_ = *schedule_.kernel;
  int lanes_;
  AxisSet covered_;
  PlanWriter plan_;
};

}  // namespace

std::string EmitStaged(const CpuSchedule& schedule, const Staging& staging, int lanes) {
  return StagedEmitter(schedule, staging, lanes).Run(staging);
}

}  // namespace tilepool
