#include "server/programs/tuning_store.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/jit/digest.h"
#include "server/messages/partitioning.h"
#include "server/programs/stored_tuning.pb.h"

namespace tilepool {
namespace {

// Part of every key. It changes when the same bytes would mean other partitionings.
constexpr std::string_view kTuningFormat = "tilepool tuning 3";

std::string Serialize(const Tuning& tuning) {
  stored::Tuning message;
  for (const auto& [kernel, cuts] : tuning)
    EncodeCuts(cuts, (*message.mutable_by_kernel())[kernel]);
  return message.SerializeAsString();
}

// Bytes that are no tuning give an empty one.
Tuning Parse(const std::string& bytes) {
  stored::Tuning message;
  if (!message.ParseFromString(bytes)) return {};
  Tuning tuning;
  for (const auto& [kernel, partitioning] : message.by_kernel()) {
    absl::StatusOr<Cuts> cuts = DecodeCuts(partitioning);
    if (!cuts.ok()) return {};
    tuning.emplace(kernel, *std::move(cuts));
  }
  return tuning;
}

}  // namespace

TuningStore::TuningStore(const std::filesystem::path& cache_dir, std::string_view team,
                         const Device& device)
    : device_(device),
      disk_(cache_dir.empty() ? cache_dir : cache_dir / DiskCache::kNestedFolder / DigestOf({team}),
            kMostBytes) {}

Tuning TuningStore::Find(std::string_view formula, std::string_view shape_class) {
  const std::string key = KeyOf(formula, shape_class);
  std::optional<std::string> bytes;
  {
    const MutexLock lock(mutex_);
    if (const std::string* stored = stored_.Find(key)) bytes = *stored;
  }
  if (!bytes) bytes = disk_.Find(key);
  return Parse(bytes.value_or(""));
}

void TuningStore::Store(std::string_view formula, std::string_view shape_class,
                        const Tuning& tuning) {
  std::string key = KeyOf(formula, shape_class);
  std::string bytes = Serialize(tuning);
  disk_.Store(key, bytes);
  const int64_t weight = std::ssize(key) + std::ssize(bytes);
  const MutexLock lock(mutex_);
  stored_.Insert(std::move(key), std::move(bytes), weight);
}

std::string TuningStore::KeyOf(std::string_view formula, std::string_view shape_class) const {
  const std::string cache = absl::StrCat(device_.target().stage_cache_bytes);
  return DigestOf({kTuningFormat, device_.description(), cache, formula, shape_class});
}

}  // namespace tilepool
