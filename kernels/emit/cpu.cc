#include "kernels/emit/cpu.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/plan/chain.h"
#include "core/plan/cpu/runs.h"
#include "core/plan/cpu/staging.h"
#include "kernels/emit/cpu_frame.h"

namespace tilepool {
namespace {

int LineOf(const AxisOrder& order) { return order.empty() ? -1 : order.back(); }

std::string FunctionOfPoint(const LineWriter& writer) {
  return absl::StrFormat("[&](const auto& at) TILE_LAMBDA {\n  %s  }",
                         absl::StrReplaceAll(writer.body(), {{"\n", "\n  "}}));
}

class Emitter {
 public:
  Emitter(const Kernel& kernel, int lanes)
      : kernel_(kernel),
        nest_(kernel.nest),
        lanes_(lanes),
        covered_(nest_.staging ? nest_.staging->covered : 0) {}

  std::string Run() && {
    AddNest(kernel_, plan_);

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
    if (nest_.transposing) {
      header = "transpose";
      family = "Transpose";
      AddTransposed(*nest_.transposing);
    } else {
      if (!nest_.staging) AddFetch();
      AddWrite();
    }
    return FrameSource(kernel_, lanes_, plan_, header, family);
  }

 private:
  void AddInPlace(const Reduction& reduction) {
    plan_.AddConstant("kLineAxis", nest_.line_axis);
    plan_.AddList("kBlock", nest_.block);
    plan_.AddConstant("kSpreadAxis", nest_.spread_axis);

    plan_.AddList("kUnrolled", Members(nest_.unrolled & nest_.whole));
    plan_.AddConstant("kRepeats", nest_.decoding ? nest_.decoding->repeats : 0);
    plan_.AddBounds(kernel_, lanes_);
    AddTerm(reduction);
  }

  void AddTerm(const Reduction& reduction) {
    LineWriter term(kernel_, nest_.line_axis, lanes_);
    const Operands& factors = kernel_.graph[reduction.term].operands;
    if (nest_.decoding && term.PrefersInterleaved(factors[1])) {
      term.Define({reduction.kept});
      const std::string activations = term.DefineInterleaved(factors[0]);
      const std::string weights = term.DefineInterleaved(factors[1]);
      term.AddStatement(absl::StrFormat("return Keep(Times(%s, %s), Interleave(%s));", activations,
                                        weights, term.Lanes("lanes", reduction.kept)));
    } else {
      term.Define(kernel_.TermRoots(), reduction.monoid == Monoid::kSum ? reduction.term : -1);
      term.AddStatement(absl::StrFormat("return Keep(%s, %s);",
                                        term.Line(reduction.term, reduction.type),
                                        term.Lanes("lanes", reduction.kept)));
    }
    plan_.AddFunction("auto Term(const auto& at, auto lanes)", term);
  }

  // Apart from the loads, since a prefetch among them would keep equal ones from merging.
  void AddFetch() {
    AxisOrder loops = nest_.results;
    loops.insert(loops.end(), nest_.reduced.begin(), nest_.reduced.end());
    const bool has_one_stream =
        std::ranges::all_of(nest_.results, [&](int axis) { return nest_.block[axis] == 1; }) &&
        !nest_.decoding && !loops.empty() && loops.back() == nest_.line_axis;
    LineWriter writer(kernel_, -1, lanes_);
    AxisSet fetched = 0;
    for (const NodeId id : nest_.prefetched) {
      const Node& load = kernel_.graph[id];
      fetched |= load.axes;
      writer.Define({load.operands[0]});
      const auto [tensor, first] = writer.PlaceOf(load);
      const bool in_sequence = has_one_stream && IsSequential(kernel_, id, loops);
      writer.AddStatement(absl::StrFormat("Prefetch%s(%s.AddressOf(%s) + %d);",
                                          in_sequence ? "InSequence" : "", tensor, first,
                                          nest_.prefetch_bytes));
    }
    if (kernel_.reduction) plan_.AddList("kFetched", Members(fetched));
    plan_.AddFunction("void Fetch(const auto& at, AllLanes lanes = {})", writer);
  }

  // For a writer whose lines run along no axis.
  std::string DefineAddress(LineWriter& writer, NodeId id) const {
    const Node& load = kernel_.graph[id];
    writer.Define({load.operands[0]});
    return absl::StrFormat("%s.AddressOf(%s)",
                           writer.Tensor(load.index, load.dtype, load.operands[0]),
                           writer.Value(load.operands[0]));
  }

  void AddStaged(const Contraction& contraction, const Staging& staging, Dtype type) {
    std::string leaf = "FmaLeaf<Monoid>";
    if (staging.column_type == Dtype::kBf16) {
      leaf = staging.squares ? "Bf16MatrixLeaf" : "Bf16Leaf";
    } else if (staging.column_type == Dtype::kI16) {
      leaf = "Int16Leaf";
    } else if (staging.squares) {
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
    plan_.AddBounds(kernel_, lanes_);
    if (staging.rows_in_place) AddSegments(contraction.rows, staging.row_run);
    const Groups groups = GroupsOf(kernel_);
    const bool turns = !staging.turned.empty();
    plan_.AddList("kTurned", staging.turned);
    plan_.AddList("kWriteRun",
                  FindRun(kernel_, {}, turns ? groups.rows : groups.columns, covered_));
    AddNotes("Write", kernel_.StoreRoots(), turns ? contraction.column_axes : contraction.row_axes);
    AddOperand("Rows", contraction.rows, contraction.row_axes, staging.rows_by_depth, type);
    AddOperand("Columns", contraction.columns, contraction.column_axes, staging.columns_by_depth,
               type);
  }

  void AddSegments(NodeId load, const AxisOrder& run) {
    plan_.AddList("kSegments",
                  AxisOrder(nest_.reduced.begin(), nest_.reduced.end() - std::ssize(run)));
    plan_.AddList("kSegment", run);
    LineWriter address(kernel_, -1, lanes_);
    address.AddStatement(absl::StrFormat("return %s;", DefineAddress(address, load)));
    plan_.AddFunction("u64 RowAddress(const auto& at, AllLanes lanes = {})", address);

    const NodeId inside = kernel_.graph[load].operands[1];
    AxisOrder padded = run;
    std::erase_if(padded, [&](int axis) { return !Has(kernel_.graph[inside].axes, axis); });
    plan_.AddList("kPadded", padded);
    LineWriter test(kernel_, LineOf(padded), lanes_);
    test.Define({inside});
    test.AddStatement(absl::StrFormat("return Any(Both(lanes, Not(%s)));", test.Value(inside)));
    plan_.AddFunction("bool IsPadding(const auto& at, auto lanes)", test);
  }

  void AddOperand(std::string_view name, NodeId operand, AxisSet own, bool by_depth, Dtype type) {
    AxisOrder width = nest_.results;
    std::erase_if(width, [&](int axis) { return !Has(own, axis); });
    plan_.AddList(absl::StrCat("k", name), width);
    plan_.AddConstant(absl::StrCat("k", name, "ByDepth"), by_depth);
    const AxisOrder& order = by_depth ? nest_.reduced : width;
    plan_.AddList(absl::StrCat("k", name, "Run"), FindRun(kernel_, {operand}, order, covered_));
    AddNotes(name, {operand}, by_depth ? own : kernel_.reduced_axes());
    LineWriter writer(kernel_, LineOf(order), lanes_);
    writer.Define({operand});
    writer.AddStatement(absl::StrFormat("return %s;", writer.Line(operand, type)));
    plan_.AddFunction(absl::StrFormat("Line<%v> %s(const auto& at, auto lanes)", type, name),
                      writer);
  }

  // The accesses of `roots` that are worth fetching ahead: those that come in runs, and move on
  // along one of `others`. Their positions must not take a read to find.
  void AddNotes(std::string_view name, const std::vector<NodeId>& roots, AxisSet others) {
    const Graph& graph = kernel_.graph;
    LineWriter writer(kernel_, -1, lanes_);
    const auto note = [&](Dtype dtype, int slot, NodeId position) {
      if (graph[position].reads || (graph[position].axes & others) == 0) return;
      const AxisSet run = DenseAxes(graph, position, dtype, covered_);
      if (run == 0) return;
      LineWriter inner(kernel_, -1, lanes_);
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
      note(kernel_.store.dtype, kernel_.store.slot, kernel_.store.position);
    }
    plan_.AddFunction(
        absl::StrFormat("void Note%s(const auto& box, Runs& runs, bool streams = false)", name),
        writer);
  }

  void AddWrite() {
    const bool turns = nest_.staging && !nest_.staging->turned.empty();
    LineWriter writer(kernel_, LineOf(turns ? nest_.staging->turned : nest_.results), lanes_);
    writer.AddStatement(writer.DefineStore(", streams"));
    plan_.AddFunction(absl::StrFormat("void Write(const auto& at, auto lanes, bool streams%s)",
                                      kernel_.reduction ? ", auto total" : ""),
                      writer);
  }

  void AddTransposed(const Transposing& transposing) {
    const auto& [load, width, depth, pitch] = transposing;
    const Dtype dtype = kernel_.graph[load].dtype;
    const std::string raw = absl::StrCat(FormatName(dtype), "::Raw");
    plan_.AddType("Word", BitsOf(dtype) < 32 ? "u32" : raw);
    plan_.AddList("kWidth", width);
    plan_.AddList("kDepth", depth);
    plan_.AddList("kOthers",
                  AxisOrder(nest_.results.begin(),
                            nest_.results.end() - std::ssize(width) - std::ssize(depth)));
    plan_.AddConstant("kPitch", pitch);
    plan_.AddList("kWriteRun", FindRun(kernel_, {}, width, nest_.whole));

    LineWriter fetcher(kernel_, -1, lanes_);
    fetcher.AddStatement(absl::StrFormat("at[%d] += %d;", width.back(), lanes_));
    fetcher.AddStatement(absl::StrFormat("PrefetchFar(%s);", DefineAddress(fetcher, load)));
    plan_.AddFunction("void Fetch(auto at)", fetcher);

    LineWriter reader(kernel_, depth.back(), lanes_);
    reader.Define(kernel_.graph[load].operands);
    reader.AddStatement("Fetch(at);");
    reader.AddStatement(absl::StrFormat("return Convert<Word>(%s);", reader.LoadRaw(load)));
    plan_.AddFunction("Line<Word> Across(const auto& at, auto lanes)", reader);

    LineWriter writer(kernel_, width.back(), lanes_);
    writer.ProvideBits(load, absl::StrFormat("Convert<%s>(bits)", raw));
    writer.AddStatement(writer.DefineStore(", streams"));
    plan_.AddFunction("void Write(const auto& at, auto lanes, bool streams, Line<Word> bits)",
                      writer);
  }

  const Kernel& kernel_;
  const Nest& nest_;
  int lanes_;
  AxisSet covered_;
  PlanWriter plan_;
};

}  // namespace

std::string EmitForCpu(const Kernel& kernel, int lanes) { return Emitter(kernel, lanes).Run(); }

}  // namespace tilepool
