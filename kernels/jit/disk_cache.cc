#include "kernels/jit/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "kernels/jit/digest.h"
#include "kernels/jit/file.h"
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

}  // namespace

DiskCache::DiskCache(fs::path directory, int64_t most_bytes)
    : directory_(std::move(directory)), most_bytes_(most_bytes) {}

std::optional<std::string> DiskCache::Find(std::string_view key) const {
  if (directory_.empty()) return std::nullopt;
  // Without O_NONBLOCK, a pipe in an entry's place would hang the request.
  const absl::StatusOr<File> file = File::Open(PathOf(key), O_RDONLY | O_NONBLOCK);
  if (!file.ok()) return std::nullopt;
  const absl::StatusOr<std::string> contents = file->ReadAll(most_bytes_);
  if (contents.ok() && contents->size() >= kDigestLength) {
    std::string bytes = contents->substr(kDigestLength);
    if (contents->starts_with(DigestOf({key, bytes}))) {
      futimens(file->descriptor(), nullptr);  // Marks it as used.
      return bytes;
    }
  }
  spdlog::warn("the cache entry {} is damaged, and is ignored", PathOf(key).string());
  return std::nullopt;
}

void DiskCache::Store(std::string_view key, std::string_view bytes) {
  if (directory_.empty()) return;
  if (const absl::Status status = Write(key, bytes); !status.ok()) {
    if (!warned_.exchange(true)) {
      spdlog::warn(
          "new cache entries will not outlast this process, because {} cannot be written: {}",
          directory_.string(), std::string(status.message()));
    }
    return;
  }
  bytes_until_trim_ -= static_cast<int64_t>(kDigestLength + bytes.size());
  if (bytes_until_trim_ < 0) {
    bytes_until_trim_ = most_bytes_ / kHeadroomDivisor;
    Trim();
  }
}

fs::path DiskCache::PathOf(std::string_view key) const {
  return directory_ / absl::StrCat(key, kSuffix);
}

absl::Status DiskCache::Write(std::string_view key, std::string_view bytes) const {
  std::error_code error;
  fs::create_directories(directory_, error);
  if (error) return absl::UnavailableError(error.message());

  const fs::path path = PathOf(key);
  const std::string draft =
      absl::StrCat(path.string(), ".", absl::Hex(absl::Uniform<uint64_t>(absl::BitGen())));
  ASSIGN_OR_RETURN(const File file, File::Open(draft, O_WRONLY | O_CREAT | O_EXCL));
  // No fsync: the checksum catches an entry that a power cut tore.
  absl::Status status = file.Append(absl::StrCat(DigestOf({key, bytes}), bytes));
  if (status.ok()) fs::rename(draft, path, error);
  if (error) status = absl::UnavailableError(error.message());
  if (!status.ok()) fs::remove(draft, error);
  return status;
}

void DiskCache::Trim() const {
  struct Entry {
    fs::path path;
    fs::file_time_type used;
    int64_t bytes;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(directory_, error), end; file != end; file.increment(error)) {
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
