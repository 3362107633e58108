// One team's copies of its constants on one device, each arranged as some kernel reads it.

#ifndef SERVER_TENSORS_PREPARED_COPIES_H_
#define SERVER_TENSORS_PREPARED_COPIES_H_

#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/device/device.h"
#include "server/resources/budget.h"
#include "server/resources/mutex.h"
#include "server/resources/pooled_device.h"

namespace tilepool {

struct Storage;

// Thread-safe. A copy counts as the team's memory, and is made only while memory is plentiful. One
// that is dropped gives up its share at once, and its bytes when the slice that reads them ends.
class PreparedCopies {
 public:
  using Clock = std::chrono::steady_clock;

  // The copies of one storage.
  struct Holding {
    const Storage* source;  // For Drop alone, since it may be gone.
    int64_t bytes;
    Clock::time_point last_used;
  };

  // `quota` is the team's share of the device's memory. Both must outlive it.
  PreparedCopies(PooledDevice& device, Budget& quota) : device_(device), quota_(quota) {}

  // For a run that reads `source` and does not write it. The first one gets no copy, since most
  // tensors are read only once.
  std::weak_ptr<PreparedCopy> Use(const Storage& source, const Constant& constant);

  // Before `source` is written or freed, or to make room.
  void Drop(const Storage* source);

  [[nodiscard]] int64_t bytes() const;
  [[nodiscard]] std::vector<Holding> holdings() const;

 private:
  struct Entry {
    std::string key;
    int64_t bytes;  // That its copy has or would have.
    Clock::time_point last_used;
    std::optional<Reservation> reservation;
    std::shared_ptr<PreparedCopy> copy;
  };

  void TryToMake(Entry& entry, const Constant& constant);

  PooledDevice& device_;
  Budget& quota_;
  mutable Mutex mutex_;
  // In each list, the entry that was used last comes first.
  absl::flat_hash_map<const Storage*, std::list<Entry>> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_PREPARED_COPIES_H_
