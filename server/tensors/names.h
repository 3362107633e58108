// One team's named tensors, and their files if the server stores them.

#ifndef SERVER_TENSORS_NAMES_H_
#define SERVER_TENSORS_NAMES_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/resources/lock_table.h"
#include "server/resources/mutex.h"
#include "server/storage/shelf.h"
#include "server/tensors/named_tensor.h"

namespace tilepool {

// A tensor on its way to having a name. Its elements go to its file as they arrive.
class Naming {
 public:
  // The next of its bytes, as they travel.
  absl::Status Append(const absl::Cord& bytes);
  // Returns once they are all on the disk.
  absl::Status Finish();

  [[nodiscard]] bool is_stored() const { return draft_.has_value(); }

 private:
  friend class Names;

  Description description_;
  std::string version_;
  std::optional<Draft> draft_;
};

// Thread-safe. Each put to a name has a random version, which is stored with it.
//
// A file is opened only when its tensor is first asked for, so a start takes one look at the
// folder.
class Names {
 public:
  using Named = std::shared_ptr<NamedTensor>;
  // Where a stored tensor that was on `device` is to be loaded.
  using Place = std::function<Allotment&(std::string_view device)>;

  static constexpr size_t kMostNames = size_t{1} << 16;
  static constexpr size_t kMostNameBytes = 256;

  // With a null `shelf`, nothing is stored. With an error, that is what a put fails with. `locks`
  // are those of the team's storages, and must outlive this.
  Names(absl::StatusOr<std::unique_ptr<Shelf>> shelf, Place place, LockTable& locks);

  // Null if nothing is stored.
  [[nodiscard]] Shelf* shelf() const { return shelf_.get(); }
  [[nodiscard]] size_t count() const;

  // Fails if `name` is no valid name, or one too many.
  [[nodiscard]] absl::Status Check(std::string_view name) const;
  // `tensor` is new. Fails at once if it cannot be stored.
  absl::StatusOr<Naming> Begin(std::string_view name, const Tensor& tensor);
  // `naming` is finished. The name then leads to its tensor, in place of any other.
  absl::StatusOr<Named> Put(Naming naming, const Tensor& tensor);

  absl::StatusOr<Named> Get(std::string_view name);
  // Null if no name leads to that version.
  absl::StatusOr<Named> FindVersion(std::string_view version);
  // Up to `most`, in order, from the first name after `after`. It leaves out those whose files
  // cannot tell their names.
  std::vector<Named> List(std::string_view after, size_t most);
  // All that have been put or asked for, which are the only ones that can be on a device.
  [[nodiscard]] std::vector<Named> Known() const;

  // These ignore what is unknown, and work on a damaged file too.
  absl::Status RemoveVersion(std::string_view version);
  absl::Status Remove(std::string_view name);
  // Forgets the tensors that are not stored. It deletes no file.
  void ForgetUnstored();

  // In one step, gives each tensor its finished draft, unless it has lost its name meanwhile.
  absl::Status Replace(absl::Span<const std::pair<Named, std::shared_ptr<StoredFile>>> saved);

 private:
  // It has either a tensor, or a file that has not been read yet.
  struct Entry {
    Named named;
    std::shared_ptr<StoredFile> unread;

    [[nodiscard]] const std::string& version() const {
      return named ? named->version() : unread->version();
    }
    [[nodiscard]] std::shared_ptr<StoredFile> file() const {
      return named ? named->parts().file : unread;
    }
  };

  [[nodiscard]] std::optional<Entry> EntryOf(std::string_view key) const;
  [[nodiscard]] std::string KeyOfVersion(std::string_view version) const;
  // Null if there is none.
  absl::StatusOr<Named> FindKey(const std::string& key);
  absl::Status RemoveKey(const std::string& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(changing_);
  // With no `entry`, the key is erased. Returns the entry that it had.
  std::optional<Entry> Set(const std::string& key, std::optional<Entry> entry)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Status usable_;
  std::unique_ptr<Shelf> shelf_;
  const Place place_;
  LockTable& locks_;

  Mutex changing_;  // Held while the folder changes, which a look-up must not wait for.
  mutable Mutex mutex_ ABSL_ACQUIRED_AFTER(changing_);
  absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);     // By key.
  absl::flat_hash_map<std::string, std::string> keys_ ABSL_GUARDED_BY(mutex_);  // By version.
  std::map<std::string, Named, std::less<>> known_ ABSL_GUARDED_BY(mutex_);     // By name.
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_NAMES_H_
