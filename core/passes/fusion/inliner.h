// Whether one producer is better computed where it is read, and doing so.
#ifndef CORE_PASSES_FUSION_INLINER_H_
#define CORE_PASSES_FUSION_INLINER_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "core/ir/program.h"
#include "core/passes/fusion/consumer.h"
#include "core/passes/fusion/producer.h"

namespace tilepool::fusion {

// A temporary is inlined at all of its sites or at none. It keeps references to its arguments.
class Inliner {
 public:
  // `sites` are in the order of their consumers, and there is at least one.
  Inliner(const Statement& statement, const Producer& producer, const PlannedTensor& tensor,
          absl::Span<const Site> sites)
      : statement_(statement), producer_(producer), tensor_(tensor), sites_(sites) {}

  // Empty if it should be inlined. Otherwise, the words that follow "t is stored, because".
  std::string Objection(bool may_repeat_dots);

  // There must have been no objection.
  void Inline(Consumer::Listener listener);

 private:
  [[nodiscard]] std::string ObjectionAt(const Site& site) const;
  [[nodiscard]] std::string ObjectionToRecomputing() const;
  std::string ObjectionToReducing();

  [[nodiscard]] bool ComputesAlikeIn(Dtype real) const;
  [[nodiscard]] bool MayStray(const Site& site) const;
  [[nodiscard]] bool IsRowStatistic() const;
  [[nodiscard]] bool IsTooLargeToStore() const;

  // Each says whether the producer's reductions can go into the consumer in that way.
  [[nodiscard]] bool FitsAsEpilogue() const;
  [[nodiscard]] bool FitsAsDot() const;
  [[nodiscard]] bool FitsAsPairScore() const;
  bool FitsAsStatistic();
  bool FitsWithItsRow();

  [[nodiscard]] NodeId ValueAt(const Site& site) const;

  const Statement& statement_;
  const Producer& producer_;
  const PlannedTensor& tensor_;
  absl::Span<const Site> sites_;
  const Graph& from_ = statement_.graph;
  Consumer& first_ = *sites_.front().consumer;

  // For a statistic: the consumer's axis for each that the producer reduces.
  std::vector<std::pair<int, int>> twins_;
};

}  // namespace tilepool::fusion

#endif  // CORE_PASSES_FUSION_INLINER_H_
