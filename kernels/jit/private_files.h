// Files and folders that no other user can change.

#ifndef KERNELS_JIT_PRIVATE_FILES_H_
#define KERNELS_JIT_PRIVATE_FILES_H_

#include <filesystem>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/jit/file.h"

namespace tilepool {

// Makes the folder, and those above it that are missing, for this user alone. A folder that exists
// is left as it is.
absl::Status MakePrivateFolder(const std::filesystem::path& path);

// Opens a file or a folder with the `flags` of open(2). Fails with PERMISSION_DENIED if another
// user owns it or can write to it. It checks what was opened, so reach a folder's files through the
// result's `path()`: whoever can write to a folder above could swap the one at `path`.
absl::StatusOr<File> OpenPrivate(const std::filesystem::path& path, int flags);

}  // namespace tilepool

#endif  // KERNELS_JIT_PRIVATE_FILES_H_
