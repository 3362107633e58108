#include "core/passes/prefixes.h"

#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "core/ir/expression.h"
#include "core/passes/rewrite/substitute.h"
#include "core/passes/support/hoist.h"
#include "core/status.h"

namespace tilepool {
namespace {

// A scan has a total for every term. So there must be so many limits, and at most so many terms for
// each.
constexpr double kLeastLimits = 8;
constexpr double kMostTermsPerLimit = 16;

bool HasScan(const Node& node) {
  return std::has_single_bit(node.over) &&
         (node.op == Op::kLogSumExp || (node.op == Op::kReduce && node.monoid() <= Monoid::kMin));
}

// A reduction's condition, as `axis < limit` or its like, and the other tests.
struct Prefix {
  NodeId limit;
  bool is_strict;
  bool is_suffix;
  NodeId others;
};

std::optional<Prefix> FindPrefix(Graph& graph, const Node& reduction) {
  const NodeId coordinate = graph.Coordinate(std::countr_zero(reduction.over));
  std::optional<Prefix> prefix;
  NodeId others = graph.Condition(true);
  for (const NodeId id : graph.Flatten(reduction.operands[1], Op::kAnd)) {
    const Node test = graph[id];
    const bool compares = (test.op == Op::kLess || test.op == Op::kLessEqual) &&
                          std::ranges::count(test.operands, coordinate) == 1;
    const bool is_suffix = compares && test.operands[1] == coordinate;
    const NodeId limit = compares ? test.operands[is_suffix ? 0 : 1] : id;
    const AxisSet own = graph[limit].axes & ~graph[reduction.operands[0]].axes;
    if (!prefix && compares && (graph[limit].axes & reduction.over) == 0 && own != 0) {
      prefix = {.limit = limit, .is_strict = test.op == Op::kLess, .is_suffix = is_suffix};
    } else {
      others = graph.Make(Op::kAnd, {others, id});
    }
  }
  if (!prefix) return std::nullopt;
  prefix->others = others;
  const AxisSet scanned = graph[reduction.operands[0]].axes | graph[others].axes | reduction.over;
  const double limits = graph.TypicalVolume(graph[prefix->limit].axes & ~scanned);
  const bool pays =
      limits >= kLeastLimits && graph.TypicalVolume(reduction.over) <= kMostTermsPerLimit * limits;
  const bool can_reverse =
      !rewrite::Rebinds(graph, {reduction.operands[0], others}, reduction.over);
  if (!pays || (prefix->is_suffix && !can_reverse) || graph.Volume(scanned) == 0 ||
      std::popcount(scanned) > kMostDimensions)
    return std::nullopt;
  return prefix;
}

NodeId TotalOfNoTerms(Graph& graph, Running running, Kind kind) {
  if (running <= Running::kProduct)
    return graph.Promote(graph.Integer(running == Running::kProduct ? 1 : 0), kind);
  if (kind == Kind::kFloat) return graph.Float(running == Running::kMin ? HUGE_VAL : -HUGE_VAL);
  return graph.Integer(running == Running::kMin ? Range().high : Range().low);
}

// The position of the last term that counts, among the terms in the order of the scan.
Expression LastTermOf(Graph& graph, const Prefix& prefix, int axis) {
  const Expression extent(graph, graph.ExtentOf(axis));
  const int64_t count = graph.axes()[axis].extent;
  Expression limit(graph, prefix.limit);
  if (!graph[limit.id()].range.Within(Range::Of(Dtype::kI32)))
    limit = limit.AtLeast(-1).AtMost(extent);
  const Expression last =
      (prefix.is_suffix ? extent - 1 - limit : limit) - (prefix.is_strict ? 1 : 0);
  return graph[last.id()].range.high < count ? last : last.AtMost(extent - 1);
}

absl::StatusOr<NodeId> ReadFromScan(Hoister& hoister, const Node& reduction) {
  Graph& graph = hoister.owner().graph;
  const std::optional<Prefix> prefix =
      hoister.owner().stated == nullptr && !graph.IsTrue(reduction.operands[1])
          ? FindPrefix(graph, reduction)
          : std::nullopt;
  if (!prefix) return graph.Make(reduction);
  const int axis = std::countr_zero(reduction.over);
  const Running running =
      reduction.op == Op::kLogSumExp ? Running::kLogSumExp : reduction.running();

  std::vector<NodeId> terms = {reduction.operands[0], prefix->others};
  if (prefix->is_suffix) {
    const Expression mirrored =
        Expression(graph, graph.ExtentOf(axis)) - 1 - Expression(graph, graph.Coordinate(axis));
    terms = rewrite::Substitute(graph, terms, reduction.over, {mirrored.id()});
  }
  Statement scan = hoister.Start(absl::MakeSpan(terms));
  const NodeId totals = scan.graph.Scan(running, terms[0], terms[1], axis);
  // The scanned axis takes the place that the limit has in the result.
  const AxisSet others = scan.graph[totals].axes & ~Only(axis);
  AxisOrder axes = hoister.InOrder(others | graph[prefix->limit].axes);
  *std::ranges::find_if(axes, [&](int one) { return !Has(others, one); }) = axis;
  std::erase_if(axes, [&](int one) { return one != axis && !Has(others, one); });
  const Dtype dtype = reduction.kind == Kind::kFloat ? graph.real() : Dtype::kI64;
  ASSIGN_OR_RETURN(const int tensor,
                   hoister.Finish(std::move(scan), "totals", axes, totals, dtype));

  Operands indices;
  for (const int one : axes)
    indices.push_back(one == axis ? LastTermOf(graph, *prefix, axis).id() : graph.Coordinate(one));
  return graph.Read(tensor, dtype, indices, TotalOfNoTerms(graph, running, reduction.kind));
}

}  // namespace

absl::Status ScanPrefixes(ProgramIr& program, const PassContext& context) {
  return Hoister::ForEach(program, context, HasScan, ReadFromScan);
}

}  // namespace tilepool
