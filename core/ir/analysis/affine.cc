#include "core/ir/analysis/affine.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "core/ir/expression.h"

namespace tilepool {
namespace {

// Multiples, constants and divisors that are larger stay as nodes, so that none here overflows.
constexpr int64_t kLargest = int64_t{1} << 24;
constexpr int kMostOpened = 32;  // So that a long sum with many divisions takes linear time.

std::optional<int64_t> SmallConstant(const Graph& graph, NodeId id) {
  const bool small = graph[id].range.Within({.low = -kLargest, .high = kLargest});
  return small ? graph.ConstantInteger(id) : std::nullopt;
}

// Adds `multiple` times the operands of `node` to `pending`, if it is their sum or a multiple.
bool Open(const Graph& graph, const Node& node, int64_t multiple,
          std::map<NodeId, int64_t>& pending) {
  if (node.range == Range()) return false;  // It may have wrapped.
  switch (node.op) {
    case Op::kAdd:
    case Op::kSubtract:
      pending[node.operands[0]] += multiple;
      pending[node.operands[1]] += node.op == Op::kAdd ? multiple : -multiple;
      return true;
    case Op::kNegate:
      pending[node.operands[0]] -= multiple;
      return true;
    case Op::kMultiply:
      for (const int side : {0, 1}) {
        if (const std::optional<int64_t> factor = SmallConstant(graph, node.operands[side])) {
          pending[node.operands[1 - side]] += multiple * *factor;
          return true;
        }
      }
      return false;
    default:
      return false;
  }
}

// x as `divisor * whole + rest`.
struct Parts {
  NodeId whole;
  NodeId rest;
};

Parts PartsOf(Graph& graph, const Affine& x, int64_t divisor) {
  Affine whole;
  Affine rest;
  for (const auto& [node, multiple] : x.multiples) {
    if (multiple % divisor == 0) {
      whole.multiples[node] = multiple / divisor;
    } else {
      rest.multiples[node] = multiple;
    }
  }
  rest.constant = ((x.constant % divisor) + divisor) % divisor;
  whole.constant = (x.constant - rest.constant) / divisor;
  return {.whole = whole.ToNode(graph), .rest = rest.ToNode(graph)};
}

bool IsBelow(const Node& node, int64_t limit) {
  return !node.dynamic && !node.reads && node.range.Within({.low = 0, .high = limit - 1});
}

// Divides by a common factor first, where that drops the small terms.
Expression Quotient(Graph& graph, NodeId dividend, int64_t divisor) {
  const Affine x = Affine::Of(graph, dividend);
  int64_t common = 1;
  for (const auto& [node, multiple] : x.multiples)
    common = std::max(common, std::gcd(multiple, divisor));
  const Parts parts = PartsOf(graph, x, common);
  if (IsBelow(graph[parts.rest], common))
    return Expression(graph, parts.whole) / (divisor / common);
  return Expression(graph, dividend) / divisor;
}

// Whether `node` is `x // c`, where `remainder` is `x % c`. That x may itself be a quotient.
bool IsQuotientOf(const Graph& graph, const Node& node, const Division& remainder) {
  const std::optional<Division> quotient = Division::Of(graph, node);
  if (!quotient || quotient->is_remainder) return false;
  if (quotient->dividend == remainder.dividend) return quotient->divisor == remainder.divisor;
  const std::optional<Division> inner = Division::Of(graph, graph[remainder.dividend]);
  return inner && !inner->is_remainder && inner->dividend == quotient->dividend &&
         inner->divisor * remainder.divisor == quotient->divisor;
}

// Joins one remainder with its quotient. Returns whether it found such a pair.
bool JoinPair(const Graph& graph, Affine& sum) {
  for (const auto [low, multiple] : sum.multiples) {
    const std::optional<Division> remainder = Division::Of(graph, graph[low]);
    if (!remainder || !remainder->is_remainder || std::abs(multiple) > kLargest) continue;
    for (const auto [high, its_multiple] : sum.multiples) {
      if (its_multiple != multiple * remainder->divisor ||
          !IsQuotientOf(graph, graph[high], *remainder)) {
        continue;
      }
      sum.multiples.erase(low);
      sum.multiples.erase(high);
      sum.multiples[remainder->dividend] += multiple;
      if (sum.multiples[remainder->dividend] == 0) sum.multiples.erase(remainder->dividend);
      return true;
    }
  }
  return false;
}

// `(i * n + j) // n` or `% n`, for a dynamic size n and a j that is below it in this plan.
std::optional<NodeId> DivideBySize(const Graph& graph, const Node& node) {
  if ((node.op != Op::kFloorDivide && node.op != Op::kModulo) || node.kind != Kind::kInteger)
    return std::nullopt;
  const Node& sum = graph[node.operands[0]];
  const Node& size = graph[node.operands[1]];
  if (size.op != Op::kSize || sum.op != Op::kAdd || sum.range == Range()) return std::nullopt;
  for (const int side : {0, 1}) {
    const Node& product = graph[sum.operands[side]];
    const NodeId rest = sum.operands[1 - side];
    if (product.op != Op::kMultiply || !graph[rest].range.Within({.low = 0, .high = size.bits - 1}))
      continue;
    for (const int factor : {0, 1}) {
      const Node& step = graph[product.operands[factor]];
      if (step.op == Op::kSize && step.bits == size.bits)
        return node.op == Op::kModulo ? rest : product.operands[1 - factor];
    }
  }
  return std::nullopt;
}

}  // namespace

Affine Affine::Of(const Graph& graph, NodeId root) {
  Affine affine;
  int met = 0;
  // Users come before their operands, so each node is met once, with its whole multiple.
  for (std::map<NodeId, int64_t> pending = {{root, 1}}; !pending.empty();) {
    const auto [id, multiple] = *pending.rbegin();
    pending.erase(id);
    if (multiple == 0) continue;
    const bool small = std::abs(multiple) <= kLargest;
    if (const std::optional<int64_t> constant = SmallConstant(graph, id); constant && small) {
      affine.constant += multiple * *constant;
    } else if (!small || ++met > kMostOpened || !Open(graph, graph[id], multiple, pending)) {
      affine.multiples[id] = multiple;
    }
  }
  return affine;
}

NodeId Affine::ToNode(Graph& graph) const {
  Expression sum(graph, graph.Integer(0));
  for (const auto& [node, multiple] : multiples) {
    if (multiple > 0) sum = sum + (Expression(graph, node) * multiple);
  }
  sum = sum + constant;
  for (const auto& [node, multiple] : multiples) {
    if (multiple < 0) sum = sum - (Expression(graph, node) * -multiple);
  }
  return sum.id();
}

std::optional<Division> Division::Of(const Graph& graph, const Node& node) {
  if (node.kind != Kind::kInteger || node.operands.size() != 2) return std::nullopt;
  const int64_t right = SmallConstant(graph, node.operands[1]).value_or(0);
  if (right < 1) return std::nullopt;
  int64_t divisor = 0;
  if (node.op == Op::kFloorDivide || node.op == Op::kModulo) divisor = right;
  if (node.op == Op::kShiftRight && right < std::bit_width(uint64_t{kLargest}))
    divisor = int64_t{1} << right;
  if (node.op == Op::kAnd && std::has_single_bit(static_cast<uint64_t>(right + 1)))
    divisor = right + 1;
  if (divisor < 2) return std::nullopt;
  return Division{.dividend = node.operands[0],
                  .divisor = divisor,
                  .is_remainder = node.op == Op::kModulo || node.op == Op::kAnd};
}

NodeId MakeDividing(Graph& graph, Node node) {
  const std::optional<Division> division = Division::Of(graph, node);
  if (!division) return graph.Make(std::move(node));
  const auto [dividend, divisor, is_remainder] = *division;
  const auto [whole, rest] = PartsOf(graph, Affine::Of(graph, dividend), divisor);
  if (graph[rest].range == Range()) return graph.Make(std::move(node));
  if (!is_remainder) return (Expression(graph, whole) + Quotient(graph, rest, divisor)).id();
  return IsBelow(graph[rest], divisor) ? rest : (Expression(graph, rest) % divisor).id();
}

NodeId JoinDigits(Graph& graph, NodeId index) {
  for (Affine sum = Affine::Of(graph, index); JoinPair(graph, sum); sum = Affine::Of(graph, index))
    index = sum.ToNode(graph);
  return index;
}

NodeId MakeSimplified(Graph& graph, Node node) {
  if (node.op == Op::kSelect && graph.ConstantInteger(node.operands[0]) == 0)
    return node.operands[2];
  if (const std::optional<NodeId> part = DivideBySize(graph, node)) return *part;
  const bool adds =
      node.kind == Kind::kInteger && (node.op == Op::kAdd || node.op == Op::kSubtract);
  const NodeId made = MakeDividing(graph, std::move(node));
  if (!adds || graph[made].reads) return made;
  return JoinDigits(graph, Affine::Of(graph, made).ToNode(graph));
}

}  // namespace tilepool
