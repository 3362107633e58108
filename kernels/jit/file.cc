#include "kernels/jit/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace tilepool {

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<File> File::Open(const std::string& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open a file");
  return File(descriptor);
}

absl::StatusOr<File> File::InMemory(std::string_view contents) {
  File file(memfd_create("tilepool", MFD_CLOEXEC));
  if (file.descriptor_ < 0) return absl::ErrnoToStatus(errno, "cannot make a file in memory");
  RETURN_IF_ERROR(file.Append(contents));
  return file;
}

std::string File::path() const { return absl::StrCat("/proc/self/fd/", descriptor_); }

absl::Status File::Append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "cannot write a file");
    if (count > 0) bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> File::ReadAll(int64_t most_bytes) const {
  struct stat facts{};
  if (fstat(descriptor_, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_size > most_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("expected a regular file of at most %d bytes", most_bytes));
  }
  std::string bytes(facts.st_size, '\0');
  for (off_t done = 0; done < facts.st_size;) {
    const ssize_t count = pread(descriptor_, &bytes[done], facts.st_size - done, done);
    if (count == 0) return absl::DataLossError("a file shrank while it was read");
    if (count < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "cannot read a file");
    if (count > 0) done += count;
  }
  return bytes;
}

}  // namespace tilepool
