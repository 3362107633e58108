// Which float literals keep changing, from one statement or formula to the next.
#ifndef CORE_PLAN_LITERALS_H_
#define CORE_PLAN_LITERALS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/ir/analysis/fingerprint.h"

namespace tilepool {

// A front end may print a learning rate as a literal. So in statements of one form, the first two
// values in each place are compiled in, and any other is an argument. Not thread-safe.
class LiteralHistory {
 public:
  // Notes the literals of a statement that has `graph`, and returns those to pass as arguments.
  std::vector<NodeId> Changing(const Graph& graph, const Fingerprint& fingerprint);

 private:
  struct Values {
    std::optional<double> first;
    std::optional<double> second;
  };

  // By the hash of the form and the place. A collision changes only what is compiled in.
  absl::flat_hash_map<size_t, Values> values_;
};

}  // namespace tilepool

#endif  // CORE_PLAN_LITERALS_H_
