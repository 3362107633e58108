#include "core/formula/syntax.h"

#include <algorithm>

#include "core/formula/text.h"
#include "core/ir/limits.h"
#include "core/status.h"

namespace tilepool {

absl::StatusOr<std::vector<PhraseId>> Formula::Reach(absl::Span<const PhraseId> roots) const {
  std::vector<PhraseId> reached;
  absl::flat_hash_set<PhraseId> seen;
  std::vector<PhraseId> pending(roots.rbegin(), roots.rend());
  int operations = 0;
  while (!pending.empty()) {
    const PhraseId id = pending.back();
    pending.pop_back();
    const Phrase& phrase = phrases_[id];
    if (!seen.insert(phrase.first).second) continue;
    reached.push_back(id);
    if (!phrase.parts.empty() && ++operations > kMostOperations) {
      return ErrorAt(phrases_[roots.front()].place,
                     absl::StrFormat("this statement has more than %d distinct operations, with "
                                     "its definitions in place",
                                     kMostOperations));
    }
    pending.insert(pending.end(), phrase.parts.rbegin() + (phrase.GivesExtent() ? 1 : 0),
                   phrase.parts.rend());
  }
  std::ranges::sort(reached, {}, [&](PhraseId id) { return phrases_[id].first; });
  return reached;
}

std::vector<int> Formula::LineNumbersOf(absl::Span<const PhraseId> phrases) const {
  std::vector<int> numbers;
  for (const PhraseId id : phrases)
    numbers.push_back(std::ranges::upper_bound(lines_, id, {}, &Line::end)->number);
  std::ranges::sort(numbers);
  return {numbers.begin(), std::ranges::unique(numbers).begin()};
}

void Formula::FindNamesInExtents() {
  std::vector<bool> in_extent(phrases_.size());
  for (PhraseId id = size(); id-- > 0;) {
    const Phrase& phrase = phrases_[id];
    if (phrase.GivesExtent()) in_extent[phrase.parts.back()] = true;
    if (!in_extent[id]) continue;
    if (phrase.form == Phrase::Form::kName) names_in_extents_.insert(phrase.word);
    for (const PhraseId part : phrase.parts) in_extent[part] = true;
  }
}

absl::Status Formula::ErrorAt(size_t place, std::string_view cause) const {
  return tilepool::ErrorAt(*text_, place, cause);
}

}  // namespace tilepool
