// Plans attention kernels. Their nest's line axis is that of the scores: a row axis for the main
// loop that stages, and the last key axis for the one that decodes.

#ifndef CORE_PLAN_CPU_ATTENTION_H_
#define CORE_PLAN_CPU_ATTENTION_H_

#include <optional>

#include "core/plan/cpu/preference.h"
#include "core/plan/kernel.h"
#include "core/plan/target.h"

namespace tilepool {

// What shapes the source besides the nest. It follows from the kernel and the nest's line axis.
struct AttentionBlocks {
  static AttentionBlocks Of(const Kernel& kernel, const Target& target);

  AxisOrder rows, columns, keys, depth;
  bool decodes = false;
  int row_unit = 1;  // Rows that share a line of scores.
  int group = 1;     // Rows that are taken at a time,
  int run = 1;       // and keys.
  int block_rows = 1;
  int block_lines = 1;
  int64_t pitch = 0;     // Of staged keys.
  bool squares = false;  // Whether the matrix unit multiplies. It is known once the kernel is cut.
};

// Sets the parts of the kernel's nest that do not depend on edges, and returns the edges to prefer.
// Returns nothing if the dot product is too long, or a stated leaf does not fit.
std::optional<Preference> PreferAttention(Kernel& kernel, const Constraints& constraints,
                                          const Target& target);

// Sets the nest's sizes, for steps of at most `step`.
void SizeAttention(Kernel& kernel, const Edges& step, const Target& target);

}  // namespace tilepool

#endif  // CORE_PLAN_CPU_ATTENTION_H_
