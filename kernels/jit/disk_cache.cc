#include "kernels/jit/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "kernels/jit/digest.h"
#include "kernels/jit/file.h"
#include "kernels/jit/private_files.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuffix = ".kernel";

// A trim lists the whole folder, so it makes room for many entries: this fraction of the limit.
constexpr int64_t kHeadroomDivisor = 16;

// Also true of the drafts that a killed writer left, so that they age out like entries.
bool IsEntry(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kDigestLength &&
         name.substr(kDigestLength).starts_with(kSuffix);
}

fs::path EntryIn(const fs::path& folder, std::string_view key) {
  return folder / absl::StrCat(key, kSuffix);
}

absl::StatusOr<File> OpenFolder(const fs::path& directory) {
  return OpenPrivate(directory, O_RDONLY | O_DIRECTORY);
}

// A folder that is shared on purpose, such as /tmp, or that has other uses, keeps its mode.
void CloseToOtherUsers(const fs::path& directory) {
  const absl::StatusOr<File> folder = File::Open(directory, O_RDONLY | O_DIRECTORY);
  struct stat facts{};
  if (!folder.ok() || fstat(folder->descriptor(), &facts) != 0) return;
  const bool is_open = (facts.st_mode & (S_IRWXG | S_IRWXO)) != 0;
  if (!is_open || facts.st_uid != geteuid() || (facts.st_mode & S_ISVTX) != 0) return;

  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder->path(), error), end; file != end;
       file.increment(error)) {
    const std::string name = file->path().filename();
    if (name == DiskCache::kNestedFolder) continue;
    if (!IsEntry(name)) return;
    entries.push_back(file->path());
  }
  if (fchmod(folder->descriptor(), facts.st_mode & S_IRWXU) != 0) return;
  if ((facts.st_mode & (S_IWGRP | S_IWOTH)) == 0 || entries.empty()) return;
  for (const fs::path& entry : entries) fs::remove(entry, error);
  spdlog::warn("other users could write to {}, so it has been made private, and emptied",
               directory.string());
}

}  // namespace

absl::Status DiskCache::Prepare(const fs::path& directory) {
  RETURN_IF_ERROR(MakePrivateFolder(directory));
  CloseToOtherUsers(directory);
  return OpenFolder(directory).status();
}

DiskCache::DiskCache(fs::path directory, int64_t most_bytes)
    : directory_(std::move(directory)), most_bytes_(most_bytes) {
  if (!directory_.empty()) CloseToOtherUsers(directory_);
}

std::optional<std::string> DiskCache::Find(std::string_view key) const {
  if (directory_.empty()) return std::nullopt;
  // It is opened for each use, because it may be deleted or replaced at any time.
  const absl::StatusOr<File> folder = OpenFolder(directory_);
  if (!folder.ok()) return std::nullopt;
  // Without O_NONBLOCK, a pipe in an entry's place would hang the request.
  const absl::StatusOr<File> file =
      OpenPrivate(EntryIn(folder->path(), key), O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  if (!file.ok()) return std::nullopt;
  const absl::StatusOr<std::string> contents = file->ReadAll(most_bytes_);
  if (contents.ok() && contents->size() >= kDigestLength) {
    std::string bytes = contents->substr(kDigestLength);
    if (contents->starts_with(DigestOf({key, bytes}))) {
      futimens(file->descriptor(), nullptr);  // Marks it as used.
      return bytes;
    }
  }
  spdlog::warn("the cache entry {} is damaged, and is ignored", EntryIn(directory_, key).string());
  return std::nullopt;
}

void DiskCache::Store(std::string_view key, std::string_view bytes) {
  if (directory_.empty()) return;
  if (const absl::Status status = Write(key, bytes); !status.ok() && !warned_.exchange(true)) {
    spdlog::warn("new cache entries will not outlast this process, because {} cannot be used: {}",
                 directory_.string(), std::string(status.message()));
  }
}

absl::Status DiskCache::Write(std::string_view key, std::string_view bytes) {
  RETURN_IF_ERROR(MakePrivateFolder(directory_));
  ASSIGN_OR_RETURN(const File folder, OpenFolder(directory_));
  const fs::path path = EntryIn(folder.path(), key);
  const std::string draft =
      absl::StrCat(path.string(), ".", absl::Hex(absl::Uniform<uint64_t>(absl::BitGen())));
  ASSIGN_OR_RETURN(const File file, File::Open(draft, O_WRONLY | O_CREAT | O_EXCL));
  // No fsync: the checksum catches an entry that a power cut tore.
  absl::Status status = file.Append(absl::StrCat(DigestOf({key, bytes}), bytes));
  std::error_code error;
  if (status.ok()) fs::rename(draft, path, error);
  if (error) status = absl::UnavailableError(error.message());
  if (!status.ok()) {
    fs::remove(draft, error);
    return status;
  }

  bytes_until_trim_ -= static_cast<int64_t>(kDigestLength + bytes.size());
  if (bytes_until_trim_ < 0) {
    bytes_until_trim_ = most_bytes_ / kHeadroomDivisor;
    Trim(folder.path());
  }
  return absl::OkStatus();
}

void DiskCache::Trim(const fs::path& folder) const {
  struct Entry {
    fs::path path;
    fs::file_time_type used;
    int64_t bytes;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    if (!IsEntry(file->path().filename().native())) continue;
    const auto bytes = static_cast<int64_t>(file->file_size(error));
    if (error) continue;
    entries.push_back({.path = file->path(), .used = file->last_write_time(error), .bytes = bytes});
  }
  std::ranges::sort(entries, std::ranges::greater(), &Entry::used);
  int64_t room = most_bytes_ - (most_bytes_ / kHeadroomDivisor);
  for (const Entry& entry : entries) {
    room -= entry.bytes;
    if (room < 0) fs::remove(entry.path, error);
  }
}

}  // namespace tilepool
