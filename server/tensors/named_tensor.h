// What a name leads to: a tensor that is on a device, in a file, or both.

#ifndef SERVER_TENSORS_NAMED_TENSOR_H_
#define SERVER_TENSORS_NAMED_TENSOR_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/resources/lock_table.h"
#include "server/resources/mutex.h"
#include "server/resources/still_wanted.h"
#include "server/storage/shelf.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// Thread-safe. Its handles and views share it, and keep it alive once it has lost its name.
//
// Its file is never silently older than its values: before they are first written, the file is
// marked as unsaved. Values that are then lost are damaged, until they are restored or replaced.
class NamedTensor : public std::enable_shared_from_this<NamedTensor> {
 public:
  using Clock = std::chrono::steady_clock;

  // What it holds at one moment. Either may be null, but not both.
  struct Parts {
    std::shared_ptr<Storage> storage;
    std::shared_ptr<StoredFile> file;
  };

  // `locks` are those of its team's storages, and must outlive it.
  static std::shared_ptr<NamedTensor> Make(Description description, std::string version,
                                           Allotment& allotment, LockTable& locks, Parts parts);

  [[nodiscard]] const Description& description() const { return description_; }
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] Allotment& allotment() const { return allotment_; }
  [[nodiscard]] Parts parts() const;

  // Its storage, which is read from its file if it is not on its device. That may be damaged.
  absl::StatusOr<std::shared_ptr<Storage>> Load(StillWanted still_wanted);

  // Goes back to the values in its file, which it must have. If that is damaged, nothing changes.
  absl::Status Restore(Shelf& shelf, StillWanted still_wanted);

  // The memory that Unload would release now.
  [[nodiscard]] int64_t spare_bytes() const;
  [[nodiscard]] Clock::time_point last_used() const { return last_used_; }
  // Releases its storage, if nothing is using that and Load would give the same again.
  void Unload();

  // After a save.
  void SetFile(std::shared_ptr<StoredFile> file);
  // Its file lies aside by now, and is kept only until it has been loaded.
  void LoseName();

 private:
  NamedTensor(Description description, std::string version, Allotment& allotment, LockTable& locks,
              Parts parts);

  [[nodiscard]] bool IsSpare() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // These need `loading_`.
  absl::StatusOr<Parts> PartsLessWhatIsLost(StillWanted still_wanted);
  absl::StatusOr<std::shared_ptr<Storage>> ReadFile(const StoredFile& file,
                                                    StillWanted still_wanted);

  const Description description_;
  const std::string version_;
  Allotment& allotment_;
  LockTable& locks_;
  std::atomic<Clock::time_point> last_used_ = Clock::now();

  LockTable::Lock loading_;  // It is taken before the storage's own lock, and guards the next.
  std::string unsaved_when_ = "the server stopped";

  mutable Mutex mutex_;
  Parts parts_ ABSL_GUARDED_BY(mutex_);
  bool has_name_ ABSL_GUARDED_BY(mutex_) = true;
};

// `status` is about the tensor `name`, and speaks of it as "it". `verb` is what cannot be done.
absl::Status Cannot(std::string_view verb, std::string_view name, const absl::Status& status);

}  // namespace tilepool

#endif  // SERVER_TENSORS_NAMED_TENSOR_H_
