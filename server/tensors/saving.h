// Keeps the files of named tensors in step with what requests write.

#ifndef SERVER_TENSORS_SAVING_H_
#define SERVER_TENSORS_SAVING_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/resources/lock_table.h"
#include "server/resources/still_wanted.h"
#include "server/tensors/names.h"

namespace tilepool {

// The marks that one run puts on the files of the tensors that it is about to write. The run holds
// their locks for as long as this lives.
class UnsavedMarks {
 public:
  // Returns once the marks are on the disk. It costs nothing unless a file is not yet marked.
  static absl::StatusOr<UnsavedMarks> Put(Shelf* shelf,
                                          absl::Span<const std::shared_ptr<Storage>> written);

  // After a run whose writes did not happen. The files are then their tensors' values again.
  void TakeBack() const;

 private:
  Shelf* shelf_ = nullptr;
  Shelf::Files files_;
  std::vector<std::shared_ptr<Storage>> storages_;  // One for each file.
};

// In one step, stores what has been written to these tensors. Fails if one is damaged.
absl::Status Save(Names& names, LockTable& locks, absl::Span<const std::string> wanted,
                  StillWanted still_wanted);

// The same for all of a team's, apart from those that are damaged.
absl::Status SaveAll(Names& names, LockTable& locks, StillWanted still_wanted);

// Gives a tensor the values that were last stored.
absl::StatusOr<Names::Named> Restore(Names& names, std::string_view name, StillWanted still_wanted);

}  // namespace tilepool

#endif  // SERVER_TENSORS_SAVING_H_
