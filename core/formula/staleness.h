// Which definitions a write has put out of date.

#ifndef CORE_FORMULA_STALENESS_H_
#define CORE_FORMULA_STALENESS_H_

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/formula/syntax.h"

namespace tilepool {

// Each phrase is marked at most once, so a whole formula takes time in proportion to its length.
class Staleness {
 public:
  explicit Staleness(const Formula& formula)
      : formula_(formula), users_(formula.size()), spoilers_(formula.size()) {}

  // Marks the phrases up to the end of `line` that read the tensor which `line` writes.
  void NoteWrite(const Line& line);

  // The tensor that was written after the phrase that reads it, or "" if there is none.
  [[nodiscard]] std::string_view SpoilerOf(PhraseId id) const { return spoilers_[id]; }

 private:
  const Formula& formula_;
  PhraseId known_ = 0;  // The phrases before this one are in `users_` and `readers_`.
  std::vector<absl::InlinedVector<PhraseId, 2>> users_;
  // Not yet marked, by the name that they read and whether they read it as rank 0.
  absl::flat_hash_map<std::pair<std::string_view, bool>, std::vector<PhraseId>> readers_;
  std::vector<std::string_view> spoilers_;
};

}  // namespace tilepool

#endif  // CORE_FORMULA_STALENESS_H_
