// What one team has tuned on one device.

#ifndef SERVER_PROGRAMS_TUNING_STORE_H_
#define SERVER_PROGRAMS_TUNING_STORE_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "core/plan/tuning.h"
#include "kernels/jit/disk_cache.h"
#include "kernels/jit/lru_map.h"
#include "server/device/device.h"
#include "server/resources/mutex.h"

namespace tilepool {

// Thread-safe. It is a cache: what it loses, a default plan stands in for.
class TuningStore {
 public:
  // With an empty `cache_dir`, tunings last as long as the process.
  TuningStore(const std::filesystem::path& cache_dir, std::string_view team, const Device& device);

  // Empty if the formula has not been tuned for this class of shapes.
  Tuning Find(std::string_view formula, std::string_view shape_class);
  void Store(std::string_view formula, std::string_view shape_class, const Tuning& tuning);

 private:
  static constexpr int64_t kMostBytes = int64_t{4} << 20;

  [[nodiscard]] std::string KeyOf(std::string_view formula, std::string_view shape_class) const;

  const Device& device_;
  DiskCache disk_;
  Mutex mutex_;
  LruMap<std::string> stored_ ABSL_GUARDED_BY(mutex_){kMostBytes};
};

}  // namespace tilepool

#endif  // SERVER_PROGRAMS_TUNING_STORE_H_
