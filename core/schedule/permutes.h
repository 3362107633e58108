// What a CPU does by permuting a register's lanes, and not lane by lane.

#ifndef CORE_SCHEDULE_PERMUTES_H_
#define CORE_SCHEDULE_PERMUTES_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "core/ir/analysis/flow.h"

namespace tilepool {

// Whether elements of `dtype` at `position` lie close enough to be taken from whole lines.
bool IsStrided(const Flow& position, Dtype dtype);

// A load of floats among the first few from `first`, as from a codebook. All of those may be read.
struct NearLoad {
  std::optional<NodeId> first;  // Uniform. Nothing stands for 0.
  NodeId offset;
};
std::optional<NearLoad> AsNearLoad(const Graph& graph, absl::Span<const Flow> flows, NodeId load,
                                   int lanes);

// A **code** is a line of at most 4 bits: a load of such a type, or an integer with so short a
// range. This finds the nodes that depend on one code, and otherwise on uniform values alone.
class Codes {
 public:
  Codes() = default;  // Finds none.
  Codes(const Graph& graph, absl::Span<const Flow> flows, int lanes);

  // The code that `id` is, or is a function of.
  [[nodiscard]] std::optional<NodeId> Of(NodeId id) const;
  // Whether `id` is a float that is best looked up in a table of its values for all the codes.
  [[nodiscard]] bool HasTable(NodeId id) const;

  // For a value that comes from elsewhere, and so may not be computed anew inside a table.
  void Exclude(const Graph& graph, NodeId id);

 private:
  struct Entry {
    std::optional<NodeId> code;
    int operations = 0;          // From the code to the node.
    bool is_arithmetic = false;  // Whether it is a few cheap operations on an integer code.
    bool has_table = false;
  };

  std::vector<Entry> entries_;  // By node.
};

// How many low bits tell the values of a code apart.
int CodeBits(const Node& code);

}  // namespace tilepool

#endif  // CORE_SCHEDULE_PERMUTES_H_
