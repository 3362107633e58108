#include "server/storage/data_dir.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "kernels/jit/private_files.h"

namespace tilepool {
namespace {

// A server that has just been killed takes a moment to let go of its files.
constexpr int kLockAttempts = 50;
constexpr std::chrono::milliseconds kLockInterval(20);

absl::Status Lock(const File& file) {
  for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
    if (flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
    if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, "it cannot be locked");
    std::this_thread::sleep_for(kLockInterval);
  }
  return absl::AlreadyExistsError("another server has it");
}

// Only then is it the server's to close to other users.
bool HoldsOnlyTensors(const std::filesystem::path& path) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0 || facts.st_uid != geteuid() ||
      (facts.st_mode & S_ISVTX) != 0)
    return false;
  std::error_code error;
  for (std::filesystem::directory_iterator next(path, error), end; !error && next != end;
       next.increment(error)) {
    const std::string name = next->path().filename();
    if (name != "lock" && !name.starts_with("team-")) return false;
  }
  return !error;
}

// So that a folder which has just been made outlasts a loss of power.
void SyncFoldersAbove(const std::filesystem::path& path) {
  std::filesystem::path folder;
  for (const std::filesystem::path& name : std::filesystem::absolute(path).parent_path()) {
    const absl::StatusOr<File> file = File::Open(folder /= name, O_RDONLY | O_DIRECTORY);
    if (file.ok()) fsync(file->descriptor());
  }
}

// It leaves the owner's own rights as they are.
void Close(const std::filesystem::path& path) {
  using std::filesystem::perms;
  std::error_code ignored;
  std::filesystem::permissions(path, perms::group_all | perms::others_all,
                               std::filesystem::perm_options::remove, ignored);
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataDir>> DataDir::Open(std::filesystem::path path) {
  std::unique_ptr<DataDir> folder(new DataDir(std::move(path)));
  folder->usable_ = folder->Prepare();
  if (!absl::IsAlreadyExists(folder->usable_)) return folder;
  return absl::UnavailableError(absl::StrFormat(
      "cannot store tensors in %s: it is in use by another server. Give each server an address "
      "and a --data_dir of its own",
      folder->path_.string()));
}

absl::Status DataDir::Prepare() {
  if (!path_.is_absolute()) return absl::NotFoundError("there is no home folder to make it in");
  RETURN_IF_ERROR(MakePrivateFolder(path_));
  if (HoldsOnlyTensors(path_)) Close(path_);
  // NFS locks only a file that is open for writing. A folder that is read-only can still serve.
  const int mode = access(path_.c_str(), W_OK) == 0 ? O_RDWR | O_CREAT : O_RDONLY;
  ASSIGN_OR_RETURN(File lock, File::Open(path_ / "lock", mode | O_NOFOLLOW));
  return Lock(lock_.emplace(std::move(lock)));
}

absl::StatusOr<std::unique_ptr<Shelf>> DataDir::OpenShelf(std::string_view team) const {
  const std::string name = absl::StrCat("team-", team);
  absl::StatusOr<File> folder = OpenFolder(path_ / name);
  if (folder.ok()) return std::make_unique<Shelf>(*std::move(folder), path_ / name);
  return absl::FailedPreconditionError(absl::StrFormat(
      "the server cannot use %s: %s. Start it with a --data_dir that it can write to, or with "
      "--data_dir= to keep named tensors in memory only",
      (path_ / name).string(), folder.status().message()));
}

// The folder above may be a volume that root owns and all can write to. This one is the server's
// alone. Kubernetes opens it to a pod's fsGroup at each start, so it is closed again.
absl::StatusOr<File> DataDir::OpenFolder(const std::filesystem::path& path) const {
  RETURN_IF_ERROR(usable_);
  if (mkdir(path.c_str(), S_IRWXU) == 0) {
    SyncFoldersAbove(path);
  } else if (errno != EEXIST) {
    return absl::ErrnoToStatus(errno, "it cannot be made");
  }
  ASSIGN_OR_RETURN(const File folder, File::Open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  Close(folder.path());
  return OpenPrivate(folder.path(), O_RDONLY | O_DIRECTORY);
}

}  // namespace tilepool
