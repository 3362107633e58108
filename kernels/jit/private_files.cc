#include "kernels/jit/private_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace tilepool {

absl::Status MakePrivateFolder(const std::filesystem::path& path) {
  std::filesystem::path folder;
  for (const std::filesystem::path& name : path) {
    folder /= name;
    if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      return absl::ErrnoToStatus(errno, absl::StrCat("cannot make ", folder.string()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<File> OpenPrivate(const std::filesystem::path& path, int flags) {
  ASSIGN_OR_RETURN(File file, File::Open(path, flags));
  struct stat facts{};
  if (fstat(file.descriptor(), &facts) != 0) return absl::ErrnoToStatus(errno, "cannot examine it");
  if (facts.st_uid != geteuid()) {
    return absl::PermissionDeniedError(
        absl::StrFormat("it belongs to user %d, and this is user %d", facts.st_uid, geteuid()));
  }
  // With an access control list, the group's bits are the most that it grants to anyone.
  if ((facts.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return absl::PermissionDeniedError(
        absl::StrFormat("other users can write to it (mode %o)", facts.st_mode & ALLPERMS));
  }
  return file;
}

}  // namespace tilepool
