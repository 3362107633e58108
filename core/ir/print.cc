#include "core/ir/print.h"

#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/ir/roots.h"

namespace tilepool {
namespace {

// From Op::kToInteger to Op::kSelect. Those that are not words stand between their operands.
constexpr auto kSpellings = std::to_array<std::string_view>(
    {"integer", "float", "cast", "encode", "decode", "popcount", "negate",  "abs",     "not", "+",
     "-",       "*",     "/",    "//",     "%",      "**",       "minimum", "maximum", "&",   "|",
     "^",       "<<",    ">>",   "<",      "<=",     "==",       "!=",      "where"});
static_assert(kSpellings.size() ==
              static_cast<size_t>(Op::kSelect) - static_cast<size_t>(Op::kToInteger) + 1);

constexpr auto kMonoidNames =
    std::to_array<std::string_view>({"sum", "prod", "max", "min", "argmax", "argmin"});
constexpr auto kRoleMarks =
    std::to_array<std::string_view>({"", "sweep.", "pairwise.", "weighted.", "weights.", "dot."});
constexpr auto kDutyMarks =
    std::to_array<std::string_view>({"", "; commits", "; saves", "; restores"});

// From Op::kSoftmax to Op::kPlace.
constexpr auto kReductionNames = std::to_array<std::string_view>(
    {"softmax", "logsumexp", "", "sort", "argsort", "entry", "tally", "place"});

std::string_view SignOf(const Assignment& assignment) {
  if (!assignment.update) return "=";
  if (assignment.update == Op::kAdd) return "+=";
  return assignment.update == Op::kMaximum ? "max=" : "min=";
}

class StatementPrinter {
 public:
  StatementPrinter(const Statement& statement, const ProgramIr& program)
      : statement_(statement), program_(program), graph_(statement.graph), texts_(graph_.size()) {}

  void AppendTo(std::string& out) {
    absl::StrAppend(&out, "# lines ", absl::StrJoin(statement_.origin.lines, ", "),
                    kDutyMarks[static_cast<size_t>(statement_.duty)]);
    if (statement_.loop) absl::StrAppend(&out, "; in ", statement_.loop->blocks(), " blocks");
    out += '\n';
    DefineShared(out);
    for (const Assignment* assignment : AssignmentsOf(statement_)) {
      const PlannedTensor& tensor = program_.tensors[assignment->tensor];
      absl::StrAppendFormat(&out, "%s[%s]%s %s %s%s\n", tensor.name, List(assignment->indices),
                            assignment->creates ? absl::StrCat(": ", tensor.type.dtype) : "",
                            SignOf(*assignment), texts_[assignment->value],
                            Condition(assignment->wanted));
    }
  }

 private:
  void DefineShared(std::string& out) {
    const std::vector<NodeId> nodes = NodesOf(statement_);
    std::vector<int> uses(graph_.size());
    for (const NodeId root : RootsOf(statement_)) ++uses[root];
    for (const NodeId id : nodes) {
      for (const NodeId operand : graph_[id].operands) ++uses[operand];
    }
    int names = 0;
    for (const NodeId id : nodes) {
      texts_[id] = TextOf(graph_[id]);
      if (uses[id] < 2 || graph_[id].operands.empty()) continue;
      const std::string name = absl::StrCat("%", ++names);
      absl::StrAppend(&out, name, " = ", std::exchange(texts_[id], name), "\n");
    }
  }

  [[nodiscard]] std::string List(absl::Span<const NodeId> ids) const {
    return absl::StrJoin(ids, ", ", [&](std::string* text, NodeId id) { *text += texts_[id]; });
  }

  [[nodiscard]] std::string Condition(NodeId id) const {
    return graph_.IsTrue(id) ? "" : ", where=" + texts_[id];
  }

  [[nodiscard]] std::string TextOf(const Node& node) const {
    const absl::Span<const NodeId> operands = node.operands;
    switch (node.op) {
      case Op::kConstant:
        return node.kind == Kind::kFloat ? absl::StrCat(node.real()) : absl::StrCat(node.bits);
      case Op::kScalar:
        return absl::StrCat("input(", node.index, ")");
      case Op::kSize:
        return absl::StrCat("size(", node.bits, ")");
      case Op::kAxis:
        return graph_.axes()[node.index].label.name();
      case Op::kBlockStart:
        return "start";
      case Op::kRead:
        return absl::StrCat(program_.tensors[node.index].name, "[", List(operands), "]");
      case Op::kPad:
        return absl::StrFormat("pad(%s[%s], %s)", program_.tensors[node.index].name,
                               List(operands.first(operands.size() - 1)), texts_[operands.back()]);
      case Op::kCast:
        return absl::StrCat(node.dtype, "(", List(operands), ")");
      case Op::kFunction:
        return absl::StrCat(kFunctions[node.index], "(", List(operands), ")");
      case Op::kRandom:
        return absl::StrCat("random(", List(operands), ")");
      default:
        return node.over != 0 ? Reduction(node) : Operation(node);
    }
  }

  [[nodiscard]] std::string Operation(const Node& node) const {
    const std::string_view spelling =
        kSpellings[static_cast<size_t>(node.op) - static_cast<size_t>(Op::kToInteger)];
    if (spelling.size() > 2) return absl::StrCat(spelling, "(", List(node.operands), ")");
    return absl::StrFormat("(%s %s %s)", texts_[node.operands[0]], spelling,
                           texts_[node.operands[1]]);
  }

  [[nodiscard]] std::string Reduction(const Node& node) const {
    std::string_view name =
        node.op == Op::kReduce
            ? kMonoidNames[node.index]
            : kReductionNames[static_cast<size_t>(node.op) - static_cast<size_t>(Op::kSoftmax)];
    if (node.op == Op::kScan) name = kScanNames[node.index];
    std::string text = absl::StrCat(kRoleMarks[static_cast<size_t>(node.role)], name, "(",
                                    texts_[node.operands[0]]);
    for (const int axis : Members(node.over))
      absl::StrAppend(&text, ", ", graph_.axes()[axis].label);
    if (node.operands.size() > 2)
      absl::StrAppend(&text, "; ", List(absl::MakeSpan(node.operands).subspan(2)));
    if (node.op >= Op::kSort && node.op <= Op::kArgSort && node.index != 0) text += ", descending";
    return absl::StrCat(text, Condition(node.operands[1]), ")");
  }

  const Statement& statement_;
  const ProgramIr& program_;
  const Graph& graph_;
  std::vector<std::string> texts_;  // By node.
};

}  // namespace

std::string ToString(const ProgramIr& program) {
  std::string text;
  for (const Statement& statement : program.statements)
    StatementPrinter(statement, program).AppendTo(text);
  return text;
}

}  // namespace tilepool
