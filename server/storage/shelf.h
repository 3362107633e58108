// One team's folder of stored tensors. Whenever the server is killed, each change to it has
// happened wholly or not at all.

#ifndef SERVER_STORAGE_SHELF_H_
#define SERVER_STORAGE_SHELF_H_

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/jit/file.h"
#include "server/resources/mutex.h"
#include "server/storage/file_name.h"
#include "server/storage/header.h"
#include "server/storage/tensor_file.h"

namespace tilepool {

class Shelf;

// A file on a shelf. Thread-safe. Destroying it deletes the file if that lies aside.
class StoredFile {
 public:
  StoredFile(Shelf& shelf, FileName name, int64_t bytes);
  StoredFile(const StoredFile&) = delete;
  StoredFile& operator=(const StoredFile&) = delete;
  ~StoredFile();

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] int64_t bytes() const { return bytes_; }

  // Whether the tensor has been written since this was stored.
  [[nodiscard]] bool is_unsaved() const { return is_unsaved_; }

  [[nodiscard]] absl::StatusOr<TensorFileReader> Open() const;
  [[nodiscard]] std::string path() const;  // For the log.

 private:
  friend class Shelf;

  // The shelf's mutex guards these two.
  [[nodiscard]] FileName name() const;
  uint64_t sequence_;
  FileName::State state_;

  Shelf& shelf_;
  const std::string key_;
  const std::string version_;
  const int64_t bytes_;
  std::atomic<bool> is_unsaved_;
};

// A file that is being written, and counts for nothing until it is published.
struct Draft {
  std::shared_ptr<StoredFile> file;
  TensorFileWriter writer;
};

// Thread-safe. It must outlive its files. Methods that change the folder return once the change is
// on the disk. Their errors speak of the tensor as "it".
class Shelf {
 public:
  using Files = std::vector<std::shared_ptr<StoredFile>>;

  // `path` is for messages.
  Shelf(File folder, std::string path) : folder_(std::move(folder)), path_(std::move(path)) {}

  // Call it once, first. Deletes what a crash has left, and gives the file of each key. It opens
  // none of them.
  absl::StatusOr<Files> Recover();

  void set_quota(int64_t bytes) { quota_ = bytes; }
  [[nodiscard]] int64_t quota() const { return quota_; }
  [[nodiscard]] int64_t used() const { return used_; }

  // Fails unless the quota has room for the file once `replaced_bytes` have gone.
  absl::StatusOr<Draft> Begin(Description description, std::string version, int64_t replaced_bytes);

  // In one step, has finished drafts take the place of the files with their keys.
  absl::Status Publish(const Files& drafts);

  // Puts a published file aside, where it can be read until it is destroyed. One that a draft has
  // replaced needs no `sync`.
  absl::Status Withdraw(StoredFile& file, bool sync);

  // Files that lie aside stay there.
  absl::Status MarkUnsaved(const Files& files, bool is_unsaved);

 private:
  friend class StoredFile;

  absl::Status Rename(StoredFile& file, uint64_t sequence, FileName::State state)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RenameAll(const Files& drafts, const UndoName& undo)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  [[nodiscard]] absl::StatusOr<File> Create(const std::string& name) const;
  [[nodiscard]] absl::Status Delete(const std::string& name) const;
  [[nodiscard]] absl::Status Sync() const;

  const File folder_;
  const std::string path_;
  std::atomic<int64_t> quota_ = std::numeric_limits<int64_t>::max();
  std::atomic<int64_t> used_ = 0;

  Mutex mutex_;  // It is also held while files change their names.
  uint64_t next_sequence_ ABSL_GUARDED_BY(mutex_) = 1;
};

}  // namespace tilepool

#endif  // SERVER_STORAGE_SHELF_H_
