// Makes a request's writes to resident tensors happen wholly or not at all. What a write will
// overwrite is saved first, and the statements that put it back are added at the end:
//
//   cache[at[t], d] = k[t, d]        saves:     old[t, d] = pad(cache[at[t], d])
//                                               cache[at[t], d] = k[t, d]
//                                               ...
//                                    restores:  cache[at[t], d] = where(inside, old[t, d])
//
// The last writes need none of that if nothing can fail any more, and little work is left: a run
// that gets there finishes, whatever its client does.
#ifndef CORE_PASSES_UNDO_H_
#define CORE_PASSES_UNDO_H_

#include "absl/status/status.h"
#include "core/ir/program.h"
#include "core/passes/support/context.h"

namespace tilepool {

absl::Status PrepareUndo(ProgramIr& program, const PassContext& context);

// Sets the `first_use` of the inputs, which says whether one that was damaged can be used.
absl::Status NoteFirstUses(ProgramIr& program, const PassContext& context);

}  // namespace tilepool

#endif  // CORE_PASSES_UNDO_H_
