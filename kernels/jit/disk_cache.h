// Compiled kernels and tunings that outlast the process.

#ifndef KERNELS_JIT_DISK_CACHE_H_
#define KERNELS_JIT_DISK_CACHE_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tilepool {

// A folder with one file for each entry: a checksum of the key and the bytes, then the bytes.
// Threads and processes may share it without locks, because files appear whole, by rename. It never
// fails: what cannot be read is a miss, and what cannot be written is logged once.
//
// Entries are code that the process runs, so it uses no folder and no entry that another user owns
// or can write to.
class DiskCache {
 public:
  // The one subfolder that may hold the folders of other caches.
  static constexpr std::string_view kNestedFolder = "tuned";

  // Makes the folder if it is missing, and fails with the cause if a cache could not use it.
  static absl::Status Prepare(const std::filesystem::path& directory);

  // An empty `directory` stores nothing. Past `most_bytes`, the entries used longest ago are
  // removed; files that are not entries are left alone.
  //
  // A folder of this user's that holds nothing but a cache is closed to other users. If they could
  // write to it, as after Kubernetes has applied an fsGroup, its entries are removed.
  DiskCache(std::filesystem::path directory, int64_t most_bytes);

  // Keys come from DigestOf.
  [[nodiscard]] std::optional<std::string> Find(std::string_view key) const;
  void Store(std::string_view key, std::string_view bytes);

 private:
  absl::Status Write(std::string_view key, std::string_view bytes);
  void Trim(const std::filesystem::path& folder) const;

  const std::filesystem::path directory_;
  const int64_t most_bytes_;
  std::atomic<int64_t> bytes_until_trim_ = 0;
  std::atomic<bool> warned_ = false;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_DISK_CACHE_H_
