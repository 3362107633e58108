// The folder of --data_dir, which has a folder for each team.

#ifndef SERVER_STORAGE_DATA_DIR_H_
#define SERVER_STORAGE_DATA_DIR_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/jit/file.h"
#include "server/storage/shelf.h"

namespace tilepool {

// Thread-safe. No other server can open the folder while this lives.
class DataDir {
 public:
  // Makes the folder if need be. Fails only if another server has it. If it cannot be used for
  // another reason, the server may still compute, and OpenShelf says what is wrong.
  static absl::StatusOr<std::unique_ptr<DataDir>> Open(std::filesystem::path path);

  // Call it once for each team. `team` is as the teams file allows it. The error says what to do.
  [[nodiscard]] absl::StatusOr<std::unique_ptr<Shelf>> OpenShelf(std::string_view team) const;

 private:
  explicit DataDir(std::filesystem::path path) : path_(std::move(path)) {}

  absl::Status Prepare();
  [[nodiscard]] absl::StatusOr<File> OpenFolder(const std::filesystem::path& path) const;

  const std::filesystem::path path_;
  absl::Status usable_;
  std::optional<File> lock_;
};

}  // namespace tilepool

#endif  // SERVER_STORAGE_DATA_DIR_H_
