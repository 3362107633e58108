// Where a statement comes from, and what the passes have to tell its author.
#ifndef CORE_IR_ORIGIN_H_
#define CORE_IR_ORIGIN_H_

#include <algorithm>
#include <string>
#include <vector>

namespace tilepool {

struct Origin {
  std::vector<int> lines;  // Of the formula's text, from 1, ascending.
  // Whole sentences, less the full stop, in the user's names.
  std::string why_stored;  // Why its result was not fused into what reads it.
  std::vector<std::string> notes;

  // For a statement that takes over the work of `other`.
  void Absorb(const Origin& other) {
    for (const int line : other.lines) {
      const auto place = std::ranges::lower_bound(lines, line);
      if (place == lines.end() || *place != line) lines.insert(place, line);
    }
    notes.insert(notes.end(), other.notes.begin(), other.notes.end());
  }
};

}  // namespace tilepool

#endif  // CORE_IR_ORIGIN_H_
