#include "core/passes/rewrite/labels.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/match.h"

namespace tilepool {

Labels::Labels(const Cuts* cuts) {
  if (cuts == nullptr) return;
  for (const Level& level : cuts->levels) {
    for (const AxisSize& edge : level.edges) labels_.insert(edge.axis.name());
    for (const AxisSize& count : level.across) labels_.insert(count.axis.name());
    for (const Axis& axis : level.reversed) labels_.insert(axis.name());
  }
}

AxisSet Labels::Among(const Graph& graph) const {
  AxisSet named = 0;
  for (int i = 0; std::cmp_less(i, graph.axes().size()); ++i) {
    if (Has(graph.axes()[i].label.name())) named |= Only(i);
  }
  return named;
}

bool Labels::AreAllIn(const Graph& graph) const {
  return std::cmp_equal(std::popcount(Among(graph)), labels_.size());
}

bool Labels::AnyIsDerived() const {
  return std::ranges::any_of(
      labels_, [](const std::string& label) { return absl::StrContains(label, ' '); });
}

}  // namespace tilepool
