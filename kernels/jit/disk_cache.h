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
class DiskCache {
 public:
  // An empty `directory` stores nothing. Past `most_bytes`, the entries used longest ago are
  // removed; files that are not entries are left alone.
  DiskCache(std::filesystem::path directory, int64_t most_bytes);

  // Keys come from DigestOf.
  [[nodiscard]] std::optional<std::string> Find(std::string_view key) const;
  void Store(std::string_view key, std::string_view bytes);

 private:
  [[nodiscard]] std::filesystem::path PathOf(std::string_view key) const;
  [[nodiscard]] absl::Status Write(std::string_view key, std::string_view bytes) const;
  void Trim() const;

  const std::filesystem::path directory_;
  const int64_t most_bytes_;
  std::atomic<int64_t> bytes_until_trim_ = 0;
  std::atomic<bool> warned_ = false;
};

}  // namespace tilepool

#endif  // KERNELS_JIT_DISK_CACHE_H_
