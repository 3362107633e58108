#include "core/ir/range.h"

#include <algorithm>
#include <initializer_list>

#include "core/arithmetic.h"

namespace tilepool {
namespace {

using Wide = __int128;

constexpr Range kAny;
constexpr Range kEither = {.low = 0, .high = 1};

// The least range that holds `ends`.
Range Hull(std::initializer_list<Wide> ends) {
  const auto [low, high] = std::minmax(ends);
  if (low < kAny.low || high > kAny.high) return kAny;
  return {.low = static_cast<int64_t>(low), .high = static_cast<int64_t>(high)};
}

// For a function that is monotonic in each operand.
template <typename Function>
Range Corners(Range a, Range b, Function f) {
  return Hull({f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)});
}

Range Product(Range a, Range b) {
  return Corners(a, b, [](Wide x, Wide y) { return x * y; });
}

Range Quotient(Range a, Range b) {
  if (b.low > 0 || b.high < 0) {
    return Corners(
        a, b, [](Wide x, Wide y) { return (x / y) - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0); });
  }
  if (b.low == 0) return Hull({a.low, a.high, 0});
  return Hull({a.low, a.high, -Wide{a.low}, -Wide{a.high}});
}

Range Remainder(Range a, Range b) {
  if (a.low >= 0 && a.high < b.low) return a;
  if (a.low >= 0 && b.low >= 0)
    return Hull({0, std::min<Wide>(a.high, std::max<Wide>(b.high - Wide{1}, 0))});
  return Hull({std::min<Wide>(b.low + Wide{1}, 0), std::max<Wide>(b.high - Wide{1}, 0)});
}

Range Bitwise(Op op, Range a, Range b) {
  if (op == Op::kAnd && (a.low >= 0 || b.low >= 0)) {
    return {.low = 0,
            .high = std::min(a.low >= 0 ? a.high : kAny.high, b.low >= 0 ? b.high : kAny.high)};
  }
  // Above its highest significant bit, the result is all sign.
  uint64_t significant = 0;
  for (const int64_t end : {a.low, a.high, b.low, b.high}) significant |= end < 0 ? ~end : end;
  const Wide limit = Wide{1} << std::bit_width(significant);
  return Hull({a.low >= 0 && b.low >= 0 ? 0 : -limit, limit - 1});
}

Range Shift(Op op, Range a, Range count) {
  const bool plain = count.Within({.low = 0, .high = 63});
  if (op == Op::kShiftLeft) {
    return plain ? Corners(a, count, [](Wide x, Wide n) { return x * (Wide{1} << n); }) : kAny;
  }
  if (plain) return Corners(a, count, [](Wide x, Wide n) { return x >> n; });
  return Hull({a.low, a.high, a.low >> 63, a.high >> 63});
}

Range Truth(bool always, bool never) { return {.low = always ? 1 : 0, .high = never ? 0 : 1}; }

Range OfCondition(const Graph& graph, const Node& node) {
  if (node.operands.empty() || node.IsRead() || node.IsLoad()) return kEither;
  const Node& first = graph[node.operands.front()];
  if (first.kind == Kind::kFloat) return kEither;
  const Range a = first.range;
  const Range b = graph[node.operands.back()].range;
  const bool same = a.IsPoint() && a == b;
  const bool apart = a.high < b.low || b.high < a.low;
  switch (node.op) {
    case Op::kNot:
      return Truth(a.high == 0, a.low == 1);
    case Op::kAnd:
      return Truth(a.low == 1 && b.low == 1, a.high == 0 || b.high == 0);
    case Op::kOr:
      return Truth(a.low == 1 || b.low == 1, a.high == 0 && b.high == 0);
    case Op::kLess:
      return Truth(a.high < b.low, a.low >= b.high);
    case Op::kLessEqual:
      return Truth(a.high <= b.low, a.low > b.high);
    case Op::kEqual:
      return Truth(same, apart);
    case Op::kNotEqual:
      return Truth(apart, same);
    default:
      return kEither;
  }
}

// This holds every partial result too, so an accumulator may be as narrow as the range.
Range OfReduction(const Graph& graph, const Node& node) {
  int64_t count = 1;
  for (const int axis : Members(node.over))
    count = SaturatingMultiply(count, graph.axes()[axis].extent);
  if (node.op == Op::kArgSort || (node.op == Op::kReduce && node.monoid() >= Monoid::kArgMax))
    return Hull({-1, count});
  if (node.op == Op::kTally) return Hull({0, count});
  if (node.monoid() != Monoid::kSum || count == kTooMany) return kAny;
  return Product(graph[node.operands[0]].range, {.low = 0, .high = std::max<int64_t>(count, 1)});
}

Range OfArithmetic(Op op, Range a, Range b) {
  switch (op) {
    case Op::kToInteger:
      return a;
    case Op::kNegate:
      return Hull({-Wide{a.low}, -Wide{a.high}});
    case Op::kAbs:
      if (a.low >= 0) return a;
      return Hull({0, -Wide{a.low}, std::max<int64_t>(a.high, 0)});
    case Op::kNot:
      return {.low = ~a.high, .high = ~a.low};
    case Op::kAdd:
      return Corners(a, b, [](Wide x, Wide y) { return x + y; });
    case Op::kSubtract:
      return Corners(a, b, [](Wide x, Wide y) { return x - y; });
    case Op::kMultiply:
      return Product(a, b);
    case Op::kFloorDivide:
      return Quotient(a, b);
    case Op::kModulo:
      return Remainder(a, b);
    case Op::kMinimum:
      return {.low = std::min(a.low, b.low), .high = std::min(a.high, b.high)};
    case Op::kMaximum:
      return {.low = std::max(a.low, b.low), .high = std::max(a.high, b.high)};
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
      return Bitwise(op, a, b);
    case Op::kShiftLeft:
    case Op::kShiftRight:
      return Shift(op, a, b);
    default:
      return kAny;
  }
}

}  // namespace

Range RangeOf(const Graph& graph, const Node& node) {
  if (node.kind == Kind::kFloat) return kAny;
  if (node.op == Op::kConstant || node.op == Op::kSize)
    return {.low = node.bits, .high = node.bits};
  if (node.kind == Kind::kBool) return OfCondition(graph, node);
  if (node.IsRead() || node.IsLoad()) return Range::Of(node.dtype);
  const auto of = [&](size_t operand) { return graph[node.operands[operand]].range; };
  switch (node.op) {
    case Op::kScalar:
      return kAny;
    case Op::kPopCount:
      return {.low = 0, .high = 64};
    case Op::kBlockStart:
    case Op::kPlace:
      return {.low = 0, .high = node.bits};
    case Op::kTotal:
    case Op::kSubtotal:
      return Range::Of(node.dtype);
    case Op::kAxis:
      // Nothing is evaluated along an empty axis, so any range will do for it.
      return {.low = 0, .high = std::max<int64_t>(graph.axes()[node.index].extent - 1, 0)};
    case Op::kCast:
      return of(0).Within(Range::Of(node.dtype)) ? of(0) : Range::Of(node.dtype);
    case Op::kEncode:
      return Range::Of(BitsTypeOf(node.dtype));
    case Op::kSelect:
      return Hull({of(1).low, of(1).high, of(2).low, of(2).high});
    case Op::kReduce:
    case Op::kScan:
    case Op::kArgSort:
    case Op::kTally:
      return OfReduction(graph, node);
    default:
      return OfArithmetic(node.op, of(0), of(node.operands.size() - 1));
  }
}

}  // namespace tilepool
