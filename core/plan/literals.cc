#include "core/plan/literals.h"

#include "absl/hash/hash.h"

namespace tilepool {

std::vector<NodeId> LiteralHistory::Changing(const Graph& graph, const Fingerprint& fingerprint) {
  constexpr size_t kMostPlaces = size_t{1} << 16;
  if (values_.size() > kMostPlaces) values_.clear();
  const size_t form = absl::HashOf(fingerprint.form);
  std::vector<NodeId> changing;
  for (size_t place = 0; place < fingerprint.literals.size(); ++place) {
    const double value = graph[fingerprint.literals[place]].real();
    auto& [first, second] = values_[absl::HashOf(form, place)];
    if (!first) first = value;
    if (first != value && !second) second = value;
    if (first != value && second != value) changing.push_back(fingerprint.literals[place]);
  }
  return changing;
}

}  // namespace tilepool
