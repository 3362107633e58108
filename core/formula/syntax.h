// A formula as it is written, before any input is known.

#ifndef CORE_FORMULA_SYNTAX_H_
#define CORE_FORMULA_SYNTAX_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/ir/inputs.h"

namespace tilepool {

// A position among a formula's phrases. A phrase comes after its parts.
using PhraseId = int;

// One operation or leaf. Where a definition's name was written, the part is that definition's
// phrase itself, so phrases form a DAG.
struct Phrase {
  enum class Form : uint8_t {
    kLiteral,    // `value`
    kName,       // `word`
    kSubscript,  // word[parts...]
    kCall,       // word(parts...)
    kOperator,   // `word` applied to one or two parts
    kKeyword,    // word=parts[0], in a call, where the word is an axis
    kOption,     // the same, where it is `where`, or one of the words that a sort takes
    kExtent,     // parts[0]:parts[1], in a subscript
    kDimension,  // size(word, value)
  };

  Form form;
  std::string_view word;
  Scalar value;
  absl::InlinedVector<PhraseId, 2> parts;
  size_t place = 0;  // In bytes, for errors.
  // The first phrase in the formula that reads the same as this one.
  PhraseId first = 0;

  // Whether the last part is an axis's extent, as in `y[p:56]` or `sum(e, r=3)`.
  [[nodiscard]] bool GivesExtent() const { return form == Form::kExtent || form == Form::kKeyword; }
  // Whether it is an argument with a name.
  [[nodiscard]] bool IsNamed() const { return form == Form::kKeyword || form == Form::kOption; }
};

// The use of a definition by its name.
struct Mention {
  std::string_view name;
  PhraseId definition;
  size_t place;
};

struct Line {
  // For a definition a kName; otherwise a kSubscript.
  PhraseId target;
  // With a definition's stated type already applied, as a cast.
  PhraseId value;
  std::optional<Dtype> dtype;
  bool adds = false;       // With `+=`, or with `-=`,
  bool subtracts = false;  // which this tells.
  std::vector<Mention> mentions;
  PhraseId end = 0;  // Phrases from here on belong to later lines.
  int number = 0;    // Of the line of text on which it starts, from 1.
};

// Immutable.
class Formula {
 public:
  // INVALID_ARGUMENT points at the mistake.
  static absl::StatusOr<Formula> Parse(std::string text);

  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }
  [[nodiscard]] const Phrase& operator[](PhraseId id) const { return phrases_[id]; }
  [[nodiscard]] int size() const { return static_cast<int>(phrases_.size()); }

  // One of each distinct phrase that `roots` reach, parts first, leaving out inline extents. Fails
  // past the limit on operations.
  [[nodiscard]] absl::StatusOr<std::vector<PhraseId>> Reach(absl::Span<const PhraseId> roots) const;

  // The numbers of the lines that `phrases` are written in, ascending.
  [[nodiscard]] std::vector<int> LineNumbersOf(absl::Span<const PhraseId> phrases) const;

  // Whether an extent that is written inline uses the name.
  [[nodiscard]] bool ShapesAnExtent(std::string_view name) const {
    return names_in_extents_.contains(name);
  }

  [[nodiscard]] absl::Status ErrorAt(size_t place, std::string_view cause) const;

 private:
  friend class Parser;

  void FindNamesInExtents();

  std::unique_ptr<const std::string> text_;  // On the heap, since words point into it.
  std::vector<Phrase> phrases_;
  std::vector<Line> lines_;
  absl::flat_hash_set<std::string_view> names_in_extents_;
};

}  // namespace tilepool

#endif  // CORE_FORMULA_SYNTAX_H_
