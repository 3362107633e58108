#include "core/ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

namespace tilepool {
namespace {

// A node's value: `real` for a float, and otherwise `integer`.
struct Value {
  int64_t integer = 0;
  double real = 0;
};

int64_t Wrapped(__int128 value) { return static_cast<int64_t>(value); }

int64_t FloorDivide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return Wrapped((__int128{a} / b) - (__int128{a} % b != 0 && (a < 0) != (b < 0) ? 1 : 0));
}

double Modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t OnIntegers(Op op, int64_t a, int64_t b) {
  const bool shifts_out = b < 0 || b > 63;
  switch (op) {
    case Op::kNegate:
      return Wrapped(-__int128{a});
    case Op::kAbs:
      return Wrapped(a < 0 ? -__int128{a} : a);
    case Op::kNot:
      return ~a;
    case Op::kPopCount:
      return std::popcount(static_cast<uint64_t>(OnIntegers(Op::kAbs, a, a)));
    case Op::kAdd:
      return Wrapped(__int128{a} + b);
    case Op::kSubtract:
      return Wrapped(__int128{a} - b);
    case Op::kMultiply:
      return Wrapped(__int128{a} * b);
    case Op::kFloorDivide:
      return FloorDivide(a, b);
    case Op::kModulo:
      return b == 0 ? 0 : Wrapped(a - (__int128{FloorDivide(a, b)} * b));
    case Op::kMinimum:
      return std::min(a, b);
    case Op::kMaximum:
      return std::max(a, b);
    case Op::kAnd:
      return a & b;
    case Op::kOr:
      return a | b;
    case Op::kXor:
      return a ^ b;
    case Op::kShiftLeft:
      return shifts_out ? 0 : a << b;
    case Op::kShiftRight:
      return a >> (shifts_out ? 63 : b);
    default:
      return a;  // kToInteger
  }
}

double OnFloats(Op op, double a, double b) {
  switch (op) {
    case Op::kNegate:
      return -a;
    case Op::kAbs:
      return std::abs(a);
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kMultiply:
      return a * b;
    case Op::kDivide:
      return a / b;
    case Op::kFloorDivide:
      return b == 0 ? a / b : std::round((a - Modulo(a, b)) / b);
    case Op::kModulo:
      return Modulo(a, b);
    case Op::kMinimum:
      return std::isnan(b) ? b : std::min(a, b);
    case Op::kMaximum:
      return std::isnan(b) ? b : std::max(a, b);
    default:
      return std::pow(a, b);
  }
}

// By bisection: an extent is worked out once.
double InverseOfErf(double y) {
  if (!(std::abs(y) < 1)) return std::abs(y) == 1 ? y * HUGE_VAL : NAN;
  double x = 0;
  for (int bit = 2; bit > -64; --bit) {
    if (const double more = x + std::ldexp(1, bit); std::erf(more) <= std::abs(y)) x = more;
  }
  return std::copysign(x, y);
}

// Only a function of two reads `y`.
double Apply(int function, double x, double y) {
  int sign = 0;
  const double turn = std::numbers::pi * x;
  const double sigmoid = 1 / (1 + std::exp(-x));
  const std::array<double, kFunctions.size()> results = {
      std::sqrt(x),
      1 / std::sqrt(x),
      std::exp(x),
      std::exp2(x),
      std::expm1(x),
      std::log(x),
      std::log2(x),
      std::log1p(x),
      std::sin(x),
      std::cos(x),
      x == 0 ? 1 : std::sin(turn) / turn,
      std::tanh(x),
      std::erf(x),
      sigmoid,
      x * sigmoid,
      x * std::erfc(-x / std::numbers::sqrt2) / 2,
      std::floor(x),
      std::ceil(x),
      std::nearbyint(x),
      std::trunc(x),
      std::tan(x),
      std::asin(x),
      std::acos(x),
      std::atan(x),
      std::sinh(x),
      std::cosh(x),
      std::asinh(x),
      std::acosh(x),
      std::atanh(x),
      std::log10(x),
      std::erfc(x),
      InverseOfErf(x),
      lgamma_r(x, &sign),
      std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))),
      std::atan2(x, y),
      std::hypot(x, y),
      std::copysign(x, y)};
  return results[function];
}

template <typename Number>
int64_t Compare(Op op, Number a, Number b) {
  if (op == Op::kLess) return a < b;
  if (op == Op::kLessEqual) return a <= b;
  return (a == b) == (op == Op::kEqual);
}

Value Cast(Dtype dtype, Kind from, Value value) {
  if (KindOf(dtype) == Kind::kFloat) return {.real = RoundTo(dtype, value.real)};
  const auto [low, high] = Range::Of(dtype);
  if (from == Kind::kInteger) {
    return {.integer = Wrapped(((__int128{value.integer} - low) & (__int128{high} - low)) + low)};
  }
  if (std::isnan(value.real)) return {};
  if (value.real >= static_cast<double>(high)) return {.integer = high};
  return {.integer = static_cast<int64_t>(std::max(value.real, static_cast<double>(low)))};
}

double Random(uint64_t seed, uint64_t position) {
  uint64_t z = seed + ((position + 1) * 0x9E3779B97F4A7C15);
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return static_cast<double>(z >> 40) * 0x1p-24;
}

Value ValueOfLeaf(const Node& node, absl::Span<const Input> inputs) {
  const int64_t bits =
      node.op == Op::kScalar
          ? ArgumentOf(std::get<Scalar>(inputs[node.index].value), node.kind, node.bits)
          : node.bits;
  return {.integer = bits, .real = std::bit_cast<double>(bits)};
}

Value Operate(const Graph& graph, const Node& node, const std::vector<Value>& values) {
  const Kind from = graph[node.operands.front()].kind;
  const Value a = values[node.operands.front()];
  const Value b = values[node.operands.back()];
  switch (node.op) {
    case Op::kToFloat:
      return {.real = static_cast<double>(a.integer)};
    case Op::kCast:
      return Cast(node.dtype, from, a);
    case Op::kSelect:
      return a.integer != 0 ? values[node.operands[1]] : b;
    case Op::kFunction:
      return {.real = Apply(node.index, a.real, b.real)};
    case Op::kRandom:
      return {.real = Random(a.integer, b.integer)};
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual:
    case Op::kNotEqual:
      return {.integer = from == Kind::kFloat ? Compare(node.op, a.real, b.real)
                                              : Compare(node.op, a.integer, b.integer)};
    default:
      if (from == Kind::kFloat) return {.real = OnFloats(node.op, a.real, b.real)};
      return {.integer =
                  OnIntegers(node.op, a.integer, b.integer) & (node.kind == Kind::kBool ? 1 : -1)};
  }
}

}  // namespace

int64_t EvaluateInteger(const Graph& graph, NodeId root, absl::Span<const Input> inputs) {
  std::vector<Value> values(graph.size());
  for (const NodeId id : graph.Reach({root})) {
    const Node& node = graph[id];
    values[id] = node.operands.empty() ? ValueOfLeaf(node, inputs) : Operate(graph, node, values);
  }
  return values[root].integer;
}

}  // namespace tilepool
