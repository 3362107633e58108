// The axes that a stated partitioning names.

#ifndef CORE_PASSES_REWRITE_LABELS_H_
#define CORE_PASSES_REWRITE_LABELS_H_

#include <string>

#include "absl/container/flat_hash_set.h"
#include "core/ir/graph.h"
#include "core/space/level.h"

namespace tilepool {

class Labels {
 public:
  // Those that `cuts`, which may be null, gives an edge, a split or a direction.
  explicit Labels(const Cuts* cuts);

  [[nodiscard]] bool Has(const std::string& label) const { return labels_.contains(label); }
  [[nodiscard]] AxisSet Among(const Graph& graph) const;
  [[nodiscard]] bool AreAllIn(const Graph& graph) const;
  // Whether any is a label that only a rewrite makes. Those have a space, which no name has.
  [[nodiscard]] bool AnyIsDerived() const;

 private:
  absl::flat_hash_set<std::string> labels_;
};

}  // namespace tilepool

#endif  // CORE_PASSES_REWRITE_LABELS_H_
