// Writes and reads the file of one stored tensor, a part at a time.

#ifndef SERVER_STORAGE_TENSOR_FILE_H_
#define SERVER_STORAGE_TENSOR_FILE_H_

#include <cstdint>
#include <future>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/jit/file.h"
#include "server/storage/checksum.h"
#include "server/storage/header.h"

namespace tilepool {

// The size of the whole file.
int64_t FileBytesOf(const Description& description);

// Errors are those of the system: a full disk is RESOURCE_EXHAUSTED.
class TensorFileWriter {
 public:
  // `file` is empty.
  TensorFileWriter(File file, Description description);

  // The next of the elements' bytes. The disk starts on them at once.
  absl::Status Append(const absl::Cord& bytes);

  // Returns once the whole file is on the disk.
  absl::Status Finish();

 private:
  File file_;
  Description description_;
  Checksum checksum_;
  int64_t end_;
  // Another thread syncs while more arrives, which leaves little for the end.
  int64_t synced_ = 0;
  std::future<absl::Status> syncing_;  // After the file, which its destructor may wait for.
};

// DATA_LOSS means that the file is damaged. Messages speak of the tensor as "it".
class TensorFileReader {
 public:
  // Reads only the header.
  static absl::StatusOr<TensorFileReader> Open(File file);

  [[nodiscard]] const Description& description() const { return header_.description; }

  // Gives `sink` the elements' bytes in order. They are known to be right only if this succeeds.
  absl::Status Read(absl::FunctionRef<absl::Status(std::string_view bytes)> sink) const;

 private:
  TensorFileReader(File file, Header header, int64_t start)
      : file_(std::move(file)), header_(std::move(header)), start_(start) {}

  File file_;
  Header header_;
  int64_t start_;  // Of the elements.
};

}  // namespace tilepool

#endif  // SERVER_STORAGE_TENSOR_FILE_H_
