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
  bool adds_atomically = false;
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

  // Whether it rounds as it adds.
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

  AxisOrder left;                 // The axes of the left side, which has all of the row or none.
  bool writes_row = false;        // Whether it has all.
  std::vector<Reduction> sweeps;  // In order. Each comes to the kSubtotal that has its number.
};

// A softmax of `score` along the key axes, times the reduction's term, summed. The reduction's
// condition holds for both. The term is 0 where a test that reads no row axis leaves it out.
struct Attention {
  static constexpr std::string_view kName = "attention";

  Reduction reduction;

  // Their product, summed along the depth, is the kSubtotal in `score`.
  NodeId queries = 0;
  NodeId keys = 0;
  NodeId score = 0;

  // The reduced axes. No partitioning cuts the depth.
  AxisSet key_axes = 0;
  AxisSet depth_axes = 0;
  // The result axes that neither the keys nor the term read, and those that only the term reads.
  // Either set may be empty. Those of neither set are batches.
  AxisSet row_axes = 0;
  AxisSet column_axes = 0;
  EmptyRow empty_row = EmptyRow::kZero;
};

using Family = std::variant<Map, Reduce, Contract, Rowwise, Attention>;

std::string_view NameOf(const Family& family);

// It names no tensor of the plan, so statements that differ only in names can share one. It never
// changes once it is lowered.
struct Kernel {
  // Its axes are those of the result, in the order of the left side, then the reduced ones. Loads
  // and the stores name tensors by slot.
  Graph graph;
  int result_rank = 0;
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
