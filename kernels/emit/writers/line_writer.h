// Writes the C++ that evaluates a kernel's nodes for one line.

#ifndef KERNELS_EMIT_WRITERS_LINE_WRITER_H_
#define KERNELS_EMIT_WRITERS_LINE_WRITER_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "core/ir/analysis/flow.h"
#include "core/schedule/cpu/schedule.h"
#include "core/schedule/cuda/alignment.h"
#include "core/schedule/cuda/schedule.h"
#include "core/schedule/permutes.h"

namespace tilepool {

// The kernels' name for how `dtype` is stored, such as "Bf16".
std::string FormatName(Dtype dtype);

// The body of one function, in which `at` is the first lane's point and `lanes` take part.
//
// A uniform value is a plain number. So is a ramp, which stands for its first lane, so that the
// arithmetic of contiguous addresses is all scalar. Lines of integers are 32 bits wide where their
// range allows, and on a GPU plain integers are too.
class LineWriter {
 public:
  // Lines run along `axis`, or along none for -1.
  LineWriter(const CpuSchedule& schedule, int axis, int lanes);
  LineWriter(const GpuSchedule& schedule, int axis, int lanes);

  [[nodiscard]] int lanes() const { return lanes_; }

  // Lets `expression` stand for `id`, as it must for a kSubtotal.
  void Provide(NodeId id, std::string expression);

  // The same for a load, whose stored bits are the line `expression`.
  void ProvideBits(NodeId load, std::string_view expression);

  // For a GPU's plain f32 numbers that end up rounded to 16 bits.
  void UseQuickExp() { uses_quick_exp_ = true; }

  // Defines what `roots` need and is not defined yet. The product `fused` may join the sum that
  // takes it as one multiply-add.
  void Define(absl::Span<const NodeId> roots, NodeId fused = -1);

  // Whether `id` is cheaper with its lanes in the order of the CPU's Interleave, and that line.
  [[nodiscard]] bool PrefersInterleaved(NodeId id) const;
  std::string DefineInterleaved(NodeId id);

  // Defines and checks what the kernel's stores need, and returns their statements. A contiguous
  // one also gets the arguments `more`.
  std::string DefineStores(std::string_view more);

  // The same, as a GPU has it: the function returns what stores, so that other loads can go first.
  void ReturnStores();

  // Adds the check of a checked load, whose operands must be defined.
  void AddCheck(NodeId load);

  // These take nodes that have been defined, and return expressions.
  // A plain number if `id` is uniform or a ramp, and otherwise a line.
  [[nodiscard]] std::string Value(NodeId id) const;
  // A line of `type`, or a mask for kBool.
  [[nodiscard]] std::string Line(NodeId id, Dtype type) const;
  [[nodiscard]] std::string Line(NodeId id) const { return Line(id, TypeOf(id)); }
  // Those of `lanes` in which `condition` holds.
  [[nodiscard]] std::string Lanes(std::string_view lanes, NodeId condition) const;

  // The tensor in `slot`, with what is known of the alignment of `position`.
  [[nodiscard]] std::string Tensor(int slot, Dtype dtype, NodeId position) const;

  // These take a load whose operands have been defined.
  // The tensor and the first position, if it is contiguous.
  [[nodiscard]] std::pair<std::string, std::string> PlaceOf(const Node& load) const;
  // Its bits, if it is a line.
  [[nodiscard]] std::string LoadRaw(NodeId id) const;

  [[nodiscard]] bool IsContiguous(NodeId position) const { return flows_[position].IsContiguous(); }

  void AddStatement(std::string_view statement);
  [[nodiscard]] const std::string& body() const { return body_; }

 private:
  LineWriter(const Schedule& schedule, int axis, int lanes, AxisSet aligned);

  // Whether one element of `dtype` is better decoded by a table of all its values.
  [[nodiscard]] bool IsLookedUp(Dtype dtype) const;
  [[nodiscard]] bool IsLine(NodeId id) const;
  [[nodiscard]] bool IsStrided(NodeId position, Dtype dtype) const;
  // What `id` is as a line.
  [[nodiscard]] Dtype TypeOf(NodeId id) const;

  // What `id` is as a plain number.
  [[nodiscard]] Dtype NumberTypeOf(NodeId id) const;
  [[nodiscard]] std::string Number(NodeId id, Dtype type) const;

  // The nodes to define for `roots`, in order. Of a table, that is its inputs and itself.
  [[nodiscard]] std::vector<NodeId> Needs(absl::Span<const NodeId> roots) const;
  [[nodiscard]] std::vector<NodeId> InputsOfTable(NodeId id) const;
  // The nodes from its code to `id`, and the uniform ones that they take.
  [[nodiscard]] std::vector<NodeId> ReachOfTable(NodeId id) const;
  // Adds the check of a store whose nodes are defined, and returns its statement.
  std::string CheckedStore(const Store& store, std::string_view more);

  // Gives `id` a name, for the value of `expression`.
  void Name(NodeId id, std::string_view expression);

  [[nodiscard]] std::string Leaf(NodeId id) const;
  // `id` from its table, at the line `codes`.
  std::string LookUp(NodeId id, std::string_view codes);
  // A load's value, in the type that it computes in.
  [[nodiscard]] std::string Widened(const Node& load, std::string value) const;
  [[nodiscard]] std::string Load(NodeId id) const;
  // As LoadRaw, for a table, which looks only at the low bits.
  [[nodiscard]] std::string LoadCodes(NodeId id) const;
  [[nodiscard]] std::string Operation(NodeId id, bool fused) const;

  const Kernel& kernel_;
  const Graph& graph_;
  const GpuNest* gpu_nest_ = nullptr;  // Null on a CPU.
  // For a CPU's product that decodes its weights: its line axis, and the lines in a run. Else 0.
  int decoded_axis_ = 0;
  int decoded_lines_ = 0;
  std::vector<Flow> flows_;
  std::optional<Alignment> alignment_;  // On a GPU.
  Codes codes_;                         // On a CPU.
  int lanes_;
  std::vector<NodeId> parameters_;
  absl::flat_hash_map<NodeId, std::string> names_;
  bool uses_quick_exp_ = false;
  int variables_ = 0;
  std::string body_;
};

}  // namespace tilepool

#endif  // KERNELS_EMIT_WRITERS_LINE_WRITER_H_
