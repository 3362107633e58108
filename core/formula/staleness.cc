#include "core/formula/staleness.h"

#include <utility>

namespace tilepool {

void Staleness::NoteWrite(const Line& line) {
  for (; known_ < line.end; ++known_) {
    const Phrase& phrase = formula_[known_];
    for (const PhraseId part : phrase.parts) users_[part].push_back(known_);
    if (phrase.form == Phrase::Form::kSubscript || phrase.form == Phrase::Form::kName) {
      readers_[{phrase.word, phrase.parts.empty()}].push_back(known_);
    }
  }
  const Phrase& target = formula_[line.target];
  std::vector<PhraseId> pending = std::exchange(readers_[{target.word, target.parts.empty()}], {});
  while (!pending.empty()) {
    const PhraseId id = pending.back();
    pending.pop_back();
    if (!spoilers_[id].empty()) continue;
    spoilers_[id] = target.word;
    pending.insert(pending.end(), users_[id].begin(), users_[id].end());
  }
}

}  // namespace tilepool
