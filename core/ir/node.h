// The operations of a checked statement.

#ifndef CORE_IR_NODE_H_
#define CORE_IR_NODE_H_

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/tensor/dtype.h"

namespace tilepool {

// A position in a Graph. A node comes after its operands.
using NodeId = int;
using Operands = absl::InlinedVector<NodeId, 4>;

// Bit i stands for a graph's axis i.
using AxisSet = uint32_t;

constexpr AxisSet Only(int axis) { return AxisSet{1} << axis; }
constexpr bool Has(AxisSet set, int axis) { return (set & Only(axis)) != 0; }

// Axes by position, outermost first. Lines run along the last.
using AxisOrder = std::vector<int>;

inline AxisSet SetOf(const AxisOrder& order) {
  AxisSet set = 0;
  for (const int axis : order) set |= Only(axis);
  return set;
}

inline absl::InlinedVector<int, 8> Members(AxisSet set) {
  absl::InlinedVector<int, 8> members;
  for (; set != 0; set &= set - 1) members.push_back(std::countr_zero(set));
  return members;
}

// The operands of arithmetic, comparisons and choices all have one kind.
enum class Op : uint8_t {
  kConstant,    // `bits`
  kScalar,      // Input `index` of the request or kernel. `bits` is its use: see scalar.h.
  kSize,        // A dynamic size. `index` tells sizes apart, and `bits` is its value in this plan.
  kAxis,        // The coordinate on axis `index`.
  kBlockStart,  // Where the current block of a BlockLoop starts: from 0 to `bits`.

  kRead,  // Tensor `index`, at the operands.
  kPad,   // The same, with one more operand that stands in where they are out of range.

  kToInteger,  // From a condition.
  kToFloat,    // From an integer.
  kCast,       // Rounds a float to, saturates a float at, or wraps an integer into `dtype`.
  kEncode,     // The bits that a float has in `dtype`, as an integer of type BitsTypeOf(dtype).
  kDecode,     // The float of `dtype` that has those bits.
  kPopCount,   // Of the magnitude.

  kNegate,
  kAbs,
  kNot,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kPower,
  kMinimum,
  kMaximum,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kLess,
  kLessEqual,
  kEqual,
  kNotEqual,
  kSelect,    // (condition, yes, no)
  kFunction,  // kFunctions[index], of one float or two.
  kRandom,    // (seed, position)

  // These take (term, condition), and work along the axes `over`.
  kReduce,   // With the Monoid `index`.
  kSoftmax,  // With the EmptyRow `index`.
  kLogSumExp,
  kScan,  // With the Running `index`. A recurrence's third operand is its factor.
  // (term, condition, rank), with the Direction `index`. The rank is not bound by `over`.
  kSort,
  kArgSort,

  // What those two become: see core/passes/order/.
  // (key, condition, tag, word, rank): a word of the (key, tag) pair that has that rank. `index`
  // says which Ranks are asked for.
  kEntry,
  kTally,  // (digit, condition, bin): how many terms have the bin's digit.
  // (digit, condition, start, coordinate), over the coordinate's axis and the bins': the start of
  // the term's bin, plus the number of earlier terms that have its digit. It is at most `bits`.
  kPlace,

  // Only in a kernel, where they take the place of reads and of its reduction.
  kLoad,         // Tensor `index` at (position, inside); bits of 0 where not inside.
  kCheckedLoad,  // The same, and not being inside fails the request.
  kTotal,        // What term `index` of the kernel's reduction came to.
  kSubtotal,     // What its inner reduction `index` came to. `bits` has the axes that it varies on.
};

// A kReduce has any but the last, which only a pairwise kernel accumulates with.
enum class Monoid : uint8_t { kSum, kProduct, kMax, kMin, kArgMax, kArgMin, kLogSumExp };

// What a scan keeps. The first four are numbered as the monoids are.
enum class Running : uint8_t { kSum, kProduct, kMax, kMin, kLogSumExp, kRecurrence };

inline constexpr auto kScanNames = std::to_array<std::string_view>(
    {"cumsum", "cumprod", "cummax", "cummin", "logcumsumexp", "recurrence"});

enum class Direction : uint8_t { kAscending, kDescending };

enum class Ranks : uint8_t {
  kLeading,  // The rank is a coordinate.
  kChosen,   // It is any integer.
};

// What a softmax gives for a row that has no weight: the language's 0, or the NaN of a softmax that
// was spelled out as `exp(s - max(s)) / sum(...)`.
enum class EmptyRow : uint8_t { kZero, kNan };

// Marks the reductions that share a kernel with others. An equal reduction that stands elsewhere is
// another node.
enum class Role : uint8_t {
  kAlone,
  kSweep,     // One of a rowwise kernel's.
  kPairwise,  // One whose terms are a function of dots.
  kWeighted,  // The same, where it is a sum of weights times values, in that order.
  kSoftmax,   // Those weights, if they are attention's; or the log-sum-exp of their scores.
  kDot,       // An inner sum of any of those: of a Measure of queries and keys, in that order.
};

// What a dot adds up.
enum class Measure : uint8_t { kProduct, kSquaredDifference, kAbsoluteDifference };

// The functions that give floats. The last kFunctionsOfTwo take two, and the others one.
inline constexpr auto kFunctions = std::to_array<std::string_view>(
    {"sqrt", "rsqrt",  "exp",    "exp2",     "expm1", "log",   "log2",    "log1p", "sin",   "cos",
     "sinc", "tanh",   "erf",    "sigmoid",  "silu",  "gelu",  "floor",   "ceil",  "round", "trunc",
     "tan",  "asin",   "acos",   "atan",     "sinh",  "cosh",  "asinh",   "acosh", "atanh", "log10",
     "erfc", "erfinv", "lgamma", "softplus", "atan2", "hypot", "copysign"});
inline constexpr size_t kFunctionsOfTwo = 3;

// The values that an integer or a condition may take, ends included.
struct Range {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  static Range Of(Dtype dtype) { return {.low = LowestOf(dtype), .high = HighestOf(dtype)}; }

  [[nodiscard]] bool IsPoint() const { return low == high; }
  [[nodiscard]] bool Within(Range other) const { return low >= other.low && high <= other.high; }

  bool operator==(const Range&) const = default;
};

struct Node {
  Op op = Op::kConstant;
  Kind kind = Kind::kInteger;
  Dtype dtype = Dtype::kI64;  // Of a cast, a read or a load.
  int index = 0;
  int64_t bits = 0;
  AxisSet over = 0;
  Role role = Role::kAlone;
  Operands operands;

  // What the graph works out from the fields above.
  AxisSet axes = 0;      // Those that the value depends on.
  Range range;           // At this plan's extents, whatever the tensors and scalars hold.
  bool dynamic = false;  // Whether `range` rests on a dynamic size.
  bool reads = false;    // Whether a tensor is read, here or below.
  bool reduces = false;  // Whether there is a reduction, here or below.

  [[nodiscard]] bool IsRead() const { return op == Op::kRead || op == Op::kPad; }
  [[nodiscard]] bool IsLoad() const { return op == Op::kLoad || op == Op::kCheckedLoad; }
  [[nodiscard]] Monoid monoid() const { return static_cast<Monoid>(index); }
  [[nodiscard]] Running running() const { return static_cast<Running>(index); }
  [[nodiscard]] bool IsOrder() const { return op >= Op::kSort && op <= Op::kPlace; }
  [[nodiscard]] double real() const { return std::bit_cast<double>(bits); }
};

}  // namespace tilepool

#endif  // CORE_IR_NODE_H_
