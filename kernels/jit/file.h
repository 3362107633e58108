// Open files, on disk or in memory.

#ifndef KERNELS_JIT_FILE_H_
#define KERNELS_JIT_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tilepool {

// Owns a file descriptor.
class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  // `flags` are those of open(2). A new file is for this user alone.
  static absl::StatusOr<File> Open(const std::string& path, int flags);

  // A file with no name, which no crash can leave behind.
  static absl::StatusOr<File> InMemory(std::string_view contents);

  [[nodiscard]] int descriptor() const { return descriptor_; }

  // Gives up the descriptor, which the caller must then close.
  [[nodiscard]] int Release() { return std::exchange(descriptor_, -1); }

  // Opens the file again, in this process or in a child that was given the descriptor.
  [[nodiscard]] std::string path() const;

  [[nodiscard]] absl::Status Append(std::string_view bytes) const;

  // Fails unless this is a regular file of at most `most_bytes`.
  [[nodiscard]] absl::StatusOr<std::string> ReadAll(int64_t most_bytes) const;

 private:
  int descriptor_;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_FILE_H_
