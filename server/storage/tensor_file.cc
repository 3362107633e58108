#include "server/storage/tensor_file.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <string>
#include <vector>

#include "core/status.h"

namespace tilepool {
namespace {

constexpr uint64_t kMostHeaderBytes = 1 << 20;
constexpr int64_t kBytesReadAtOnce = 1 << 20;
constexpr int64_t kLeastBytesToSync = 2 << 20;

absl::Status CannotWrite() {
  // To Abseil, a file past the process's or the file system's limit would be out of range.
  return absl::ErrnoToStatus(errno == EFBIG ? ENOSPC : errno, "its file cannot be written");
}

absl::Status SyncData(int descriptor) {
  return fdatasync(descriptor) == 0 ? absl::OkStatus() : CannotWrite();
}

absl::Status WriteAt(const File& file, int64_t offset, const absl::Cord& bytes) {
  std::vector<iovec> parts;
  for (absl::Cord rest = bytes; !rest.empty(); parts.clear()) {
    for (const std::string_view part : rest.Chunks()) {
      if (parts.size() == IOV_MAX) break;
      parts.push_back({.iov_base = const_cast<char*>(part.data()), .iov_len = part.size()});
    }
    const ssize_t count =
        pwritev(file.descriptor(), parts.data(), static_cast<int>(parts.size()), offset);
    if (count < 0) return CannotWrite();
    rest.RemovePrefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status ReadAt(const File& file, int64_t offset, void* bytes, int64_t size) {
  for (int64_t done = 0; done < size;) {
    const ssize_t count =
        pread(file.descriptor(), static_cast<char*>(bytes) + done, size - done, offset + done);
    if (count == 0) return absl::DataLossError("its file has been cut short");
    if (count < 0 && errno == EIO) return absl::DataLossError("the disk cannot read its file");
    if (count < 0) return absl::ErrnoToStatus(errno, "its file cannot be read");
    done += count;
  }
  return absl::OkStatus();
}

int64_t HeaderBytesOf(const Description& description) {
  return std::ssize(
      EncodeHeader({.description = description, .data_checksum = Checksum().digits()}));
}

}  // namespace

int64_t FileBytesOf(const Description& description) {
  return HeaderBytesOf(description) + description.data_bytes();
}

TensorFileWriter::TensorFileWriter(File file, Description description)
    : file_(std::move(file)),
      description_(std::move(description)),
      end_(HeaderBytesOf(description_)) {}

absl::Status TensorFileWriter::Append(const absl::Cord& bytes) {
  for (const std::string_view part : bytes.Chunks()) checksum_.Add(part);
  RETURN_IF_ERROR(WriteAt(file_, end_, bytes));
  end_ += std::ssize(bytes);
  if (end_ - synced_ < kLeastBytesToSync) return absl::OkStatus();
  if (syncing_.valid()) {
    if (syncing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      return absl::OkStatus();
    RETURN_IF_ERROR(syncing_.get());
  }
  synced_ = end_;
  syncing_ = std::async(std::launch::async, SyncData, file_.descriptor());
  return absl::OkStatus();
}

absl::Status TensorFileWriter::Finish() {
  const std::string header =
      EncodeHeader({.description = description_, .data_checksum = checksum_.digits()});
  RETURN_IF_ERROR(WriteAt(file_, 0, absl::Cord(header)));
  absl::Status status = SyncData(file_.descriptor());
  // The system reports an error to only one of those who ask.
  if (syncing_.valid()) status.Update(syncing_.get());
  return status;
}

absl::StatusOr<TensorFileReader> TensorFileReader::Open(File file) {
  uint64_t length = 0;
  RETURN_IF_ERROR(ReadAt(file, 0, &length, kLengthBytes));
  if (length > kMostHeaderBytes) return absl::DataLossError("its file has no header");
  std::string text(length, '\0');
  RETURN_IF_ERROR(ReadAt(file, kLengthBytes, text.data(), std::ssize(text)));
  ASSIGN_OR_RETURN(Header header, DecodeHeader(text));
  return TensorFileReader(std::move(file), std::move(header), kLengthBytes + std::ssize(text));
}

absl::Status TensorFileReader::Read(
    absl::FunctionRef<absl::Status(std::string_view bytes)> sink) const {
  const int64_t size = description().data_bytes();
  posix_fadvise(file_.descriptor(), 0, 0, POSIX_FADV_SEQUENTIAL);
  Checksum checksum;
  std::string bytes;
  for (int64_t done = 0; done < size; done += std::ssize(bytes)) {
    bytes.resize(std::min(size - done, kBytesReadAtOnce));
    RETURN_IF_ERROR(ReadAt(file_, start_ + done, bytes.data(), std::ssize(bytes)));
    checksum.Add(bytes);
    RETURN_IF_ERROR(sink(bytes));
  }
  if (checksum.digits() == header_.data_checksum) return absl::OkStatus();
  return absl::DataLossError("its file does not match its checksum");
}

}  // namespace tilepool
