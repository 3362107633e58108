// One fused kernel: what it computes, and how it is cut.

#ifndef CORE_PLAN_KERNEL_H_
#define CORE_PLAN_KERNEL_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/formula/graph.h"
#include "core/plan/cuda/launch.h"
#include "core/plan/cuda/nest.h"
#include "core/plan/nest.h"
#include "core/space/launcher.h"

namespace tilepool {

enum class Family : uint8_t { kMap, kReduce, kContract, kRowwise, kAttention };

std::string_view NameOf(Family family);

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

// Terms outside [begin, end) on `axis` are all left out. Both depend on result axes only.
struct WalkBounds {
  int axis;
  NodeId begin;
  NodeId end;
};

struct Reduction {
  Monoid monoid = Monoid::kSum;
  Dtype type = Dtype::kF32;            // That terms accumulate in.
  std::optional<Dtype> position_type;  // Of argmax and argmin.
  NodeId term = 0;
  NodeId kept = 0;
  std::optional<WalkBounds> bounds;
  int run = 0;  // Of a long sum: after how many adds a total is banked. Otherwise 0.

  // Of one running total.
  [[nodiscard]] int bits() const {
    return ((run > 0 ? 2 : 1) * BitsOf(type)) + (position_type ? BitsOf(*position_type) : 0);
  }
};

// The term as `rows` times `columns`, or under min and max as `rows` plus `columns`, with its
// condition folded into them.
struct Contraction {
  NodeId rows;
  NodeId columns;
  AxisSet row_axes;  // The result axes that only `rows` reads. Those of neither set are batches.
  AxisSet column_axes;
};

// Reductions along the reduced axes, the **row**, each of which may use those before it. No
// partitioning cuts a row.
struct Rowwise {
  AxisOrder left;                 // The axes of the left side, which has all of the row or none.
  bool writes_row = false;        // Whether it has all.
  std::vector<Reduction> sweeps;  // In order. Each comes to the kSubtotal that has its number.
  std::vector<NodeId> held;       // Values that one sweep keeps for later ones, or for the store.
};

// A softmax of `score` along the key axes, times the reduction's term, summed. The reduction's
// condition holds for both. The term is 0 where a test that reads no row axis leaves it out.
struct Attention {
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
};

struct Kernel {
  Family family = Family::kMap;
  int tensor = 0;  // The one that it writes, in Plan::tensors.

  // Its axes are those of the result, in the order of the left side, then the reduced ones. Loads
  // and the store name tensors by slot.
  Graph graph;
  int result_rank = 0;
  std::vector<int> slots;  // Positions in Plan::tensors.
  Store store;
  std::optional<Reduction> reduction;
  std::optional<Contraction> contraction;
  std::optional<Rowwise> rowwise;  // Such a kernel has no `reduction`.
  std::optional<Attention> attention;

  Launcher launcher;
  Nest nest;  // On a GPU it has only the cost.
  std::optional<GpuNest> gpu_nest;
  GpuLaunch gpu_launch;        // Has no pass on a CPU.
  int64_t scratch_offset = 0;  // In the workspace.

  [[nodiscard]] int rank() const { return static_cast<int>(graph.axes().size()); }
  [[nodiscard]] AxisSet result_axes() const {
    return static_cast<AxisSet>((uint64_t{1} << result_rank) - 1);
  }
  [[nodiscard]] AxisSet reduced_axes() const {
    return static_cast<AxisSet>((uint64_t{1} << rank()) - 1) & ~result_axes();
  }

  // The nodes that are evaluated for each result, for each term in place, and at all.
  [[nodiscard]] std::vector<NodeId> StoreRoots() const;
  [[nodiscard]] std::vector<NodeId> TermRoots() const;
  [[nodiscard]] std::vector<NodeId> Roots() const;

  // The scalars and dynamic sizes that follow the slots' addresses among its arguments.
  [[nodiscard]] std::vector<NodeId> Parameters() const;
};

// How a kernel's scratch is laid out: for each worker its stages, its spare slabs and its slabs; then all partial sums.
struct Scratch {
  static Scratch Of(const Kernel& kernel, int workers);

  int workers;  // That the launch can keep busy.
  int64_t worker_bytes;
  int64_t partial_bytes;  // Of one share, under a split.
  int64_t total_bytes;
};

}  // namespace tilepool

#endif  // CORE_PLAN_KERNEL_H_
