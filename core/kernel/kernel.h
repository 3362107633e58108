// What one fused kernel computes. How a device goes about it is a Schedule's business.

#ifndef CORE_KERNEL_KERNEL_H_
#define CORE_KERNEL_KERNEL_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/ir/analysis/contraction.h"
#include "core/ir/graph.h"

namespace tilepool {

inline constexpr int64_t kSlotAlignment = 128;

// Where `wanted`, `value` goes to `position`. Wanting a place that is not `inside` is a fault.
struct Store {
  int slot = 0;
  Dtype dtype = Dtype::kF32;
  NodeId position = 0;
  NodeId inside = 0;
  NodeId wanted = 0;
  NodeId value = 0;
  std::optional<Op> update;  // As an Assignment has it. It is atomic.
  bool compensates = false;  // The rounding error of each add is added to the next element.
};

struct Reduction {
  Monoid monoid = Monoid::kSum;
  Dtype type = Dtype::kF32;            // That terms accumulate in.
  std::optional<Dtype> position_type;  // Of argmax and argmin.
  NodeId term = 0;
  NodeId kept = 0;
  // More terms, each with a total of its own. Only a float sum has them.
  std::vector<NodeId> siblings;

  // The term, then its siblings.
  [[nodiscard]] std::vector<NodeId> Terms() const;

  // Of the running total of one term, if it is not banked.
  [[nodiscard]] int bits() const {
    return (BitsOf(type) * (monoid == Monoid::kLogSumExp ? 2 : 1)) +
           (position_type ? BitsOf(*position_type) : 0);
  }
  // Whether it rounds as it adds.
  [[nodiscard]] bool Rounds() const { return IsFloatSum() || monoid == Monoid::kLogSumExp; }
  [[nodiscard]] bool IsFloatSum() const {
    return monoid == Monoid::kSum && KindOf(type) == Kind::kFloat;
  }
};

// ---- The families. In each, the stores' values are the epilogue. ----

// No reduction.
struct Map {
  static constexpr std::string_view kName = "map";
};

// One reduction, which comes to the kTotal.
struct Reduce {
  static constexpr std::string_view kName = "reduce";

  Reduction reduction;
};

// The same, where the term is a matrix product's.
struct Contract {
  static constexpr std::string_view kName = "contract";

  Reduction reduction;
  Contraction product;
};

// Reductions along the reduced axes, the **row**, each of which may use those before it. No
// partitioning cuts a row.
struct Rowwise {
  static constexpr std::string_view kName = "rowwise";

  bool writes_row = false;  // Whether the left side has all of the row. Otherwise it has none.
  std::vector<Reduction> sweeps;  // In order. Each comes to the kSubtotal that has its number.
};

// A running total along the one reduced axis, which comes to the kTotal at each point of it.
struct Scan {
  static constexpr std::string_view kName = "scan";

  Running running = Running::kSum;
  Dtype type = Dtype::kF32;  // That it accumulates in.
  NodeId term = 0;
  NodeId kept = 0;
  std::optional<NodeId> factor;  // Of a recurrence.

  // Of a total: a log-sum-exp and a recurrence each have two numbers.
  [[nodiscard]] int total_bytes() const {
    return (running >= Running::kLogSumExp ? 2 : 1) * BitsOf(type) / 8;
  }
};

// The least **entries** of each row, in order. The kTotal is a word of one: see
// kernels/tile/entries.h.
struct Ranking {
  NodeId key = 0;
  NodeId tag = 0;
  // Result axes that nothing else of the reduction reads. Only entries of two words have the
  // second.
  int rank_axis = 0;
  std::optional<int> word_axis;

  [[nodiscard]] AxisSet axes() const {
    return Only(rank_axis) | (word_axis ? Only(*word_axis) : 0);
  }
  [[nodiscard]] int entry_bytes() const { return word_axis ? 16 : 8; }
  // That its key and its tag each have.
  [[nodiscard]] Dtype type() const { return word_axis ? Dtype::kI64 : Dtype::kI32; }
};

// Top-k, and the sort of a short row, along the one reduced axis.
struct Order {
  static constexpr std::string_view kName = "order";

  Ranking ranking;
  NodeId kept = 0;
};

// A part of a radix sort: it counts the terms that have each digit. No partitioning cuts those.
// With no `start`, the bins are a result axis and the kTotal is a bin's count. Otherwise the terms'
// axis is written, and the kTotal is a term's place: see Op::kPlace.
struct Tally {
  static constexpr std::string_view kName = "order";

  NodeId digit = 0;
  NodeId kept = 0;
  std::optional<NodeId> start;
  int term_axis = 0;
  int bin_axis = 0;
};

// A reduction along the key axes of any function of one or two dots, which is the **score**.
struct Pairwise {
  static constexpr std::string_view kName = "pairwise";

  // What becomes of the scores.
  enum class Use : uint8_t {
    kSoftmax,  // Their softmax weighs the values, as in attention.
    kWeights,  // They weigh the values as they are.
    kTotal,    // They are the reduction's terms.
    kRanks,    // They are the ranking's keys.
  };

  // A measure of queries and keys, summed along the depth. It is the kSubtotal that has its number.
  struct Dot {
    Measure measure = Measure::kProduct;
    NodeId queries = 0;
    NodeId keys = 0;
    AxisSet depth_axes = 0;
  };

  Use use = Use::kSoftmax;
  // Where it has values they are its term, which is 0 where a test that reads no row axis leaves it
  // out. Otherwise its term is the score.
  Reduction reduction;
  std::vector<Dot> dots;
  NodeId score = 0;
  // For kWeights, the score that weighs the reduction's sibling, if it has one.
  std::optional<NodeId> sibling_score;
  bool gives_log_sum = false;  // For kSoftmax: whether kTotal 1 is the log-sum-exp of the scores.
  Ranking ranking;             // For kRanks.
  EmptyRow empty_row = EmptyRow::kZero;  // For kSoftmax.
  // The reduced axes. No partitioning cuts a depth.
  AxisSet key_axes = 0;
  AxisSet depth_axes = 0;
  // The result axes that neither keys nor values read, and those of the values or the ranks alone.
  // Either set may be empty. Those of neither set are batches.
  AxisSet row_axes = 0;
  AxisSet column_axes = 0;

  [[nodiscard]] bool has_values() const { return use <= Use::kWeights; }
  // Whether the language lets its weights be rounded to the 16-bit type of its values.
  [[nodiscard]] bool MayRoundWeights(const Graph& graph) const;
};

using Family = std::variant<Map, Reduce, Contract, Rowwise, Scan, Order, Tally, Pairwise>;

// A pairwise kernel that has a softmax is called "attention".
std::string_view NameOf(const Family& family);

// It names no tensor of the plan, so statements that differ only in names can share one. It never
// changes once it is lowered.
struct Kernel {
  // Its axes are those of the result, in the order of the left side, then the reduced ones. Loads
  // and the stores name tensors by slot.
  Graph graph;
  int result_rank = 0;
  AxisOrder left;  // The axes of the left side. A row or a scan has reduced ones among them.
  // For each slot, how far its address is past a multiple of kSlotAlignment.
  std::vector<int64_t> slots;
  std::vector<Store> stores;  // All of them come after all the loads.
  Family family;

  template <typename Which>
  [[nodiscard]] bool Is() const {
    return std::holds_alternative<Which>(family);
  }
  // Null if it is of another family.
  template <typename Which>
  [[nodiscard]] const Which* As() const {
    return std::get_if<Which>(&family);
  }
  // The one that the loops are arranged for.
  [[nodiscard]] const Store& store() const { return stores.front(); }

  // Whether an index could be out of range.
  [[nodiscard]] bool MayFault() const;

  // Whether there is a kTotal other than the first.
  [[nodiscard]] bool HasSeveralTotals() const;
  // What it orders, or null.
  [[nodiscard]] const Ranking* ranking() const;
  // The reduction that comes to the kTotal, or null.
  [[nodiscard]] const Reduction* reduction() const;

  [[nodiscard]] int rank() const { return static_cast<int>(graph.axes().size()); }
  [[nodiscard]] AxisSet result_axes() const {
    return static_cast<AxisSet>((uint64_t{1} << result_rank) - 1);
  }
  [[nodiscard]] AxisSet reduced_axes() const {
    return static_cast<AxisSet>((uint64_t{1} << rank()) - 1) & ~result_axes();
  }

  // The nodes that are evaluated for each result, for each term, and at all.
  [[nodiscard]] std::vector<NodeId> StoreRoots() const;
  [[nodiscard]] std::vector<NodeId> TermRoots() const;
  [[nodiscard]] std::vector<NodeId> Roots() const;
};

}  // namespace tilepool

#endif  // CORE_KERNEL_KERNEL_H_
