// What one team has of one device.

#ifndef SERVER_TENSORS_ALLOTMENT_H_
#define SERVER_TENSORS_ALLOTMENT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "server/programs/program_cache.h"
#include "server/resources/budget.h"
#include "server/resources/pooled_device.h"
#include "server/resources/scheduler.h"
#include "server/tensors/prepared_copies.h"

namespace tilepool {

// Thread-safe, as all its parts are.
class Allotment {
 public:
  enum class Need : uint8_t {
    kOptional,   // Room is made only from prepared copies and stored tensors, which come back.
    kEssential,  // Lost sessions may end too.
  };

  // Tries to make room for that many bytes, and says whether it did.
  using Reclaim = std::function<bool(Allotment&, int64_t bytes, Need)>;

  // The team's name and the device must outlive it.
  Allotment(const std::string& team, PooledDevice& device, Reclaim reclaim)
      : team_(team),
        device_(device),
        reclaim_(std::move(reclaim)),
        memory_(device.memory().limit(), &device.memory()),
        programs_(device.device(), device.cache_dir(), team),
        account_(device.scheduler()) {}

  [[nodiscard]] const std::string& name() const { return device_.name(); }

  PooledDevice& pooled() { return device_; }
  Device& device() { return device_.device(); }
  Budget& memory() { return memory_; }
  PreparedCopies& copies() { return copies_; }
  ProgramCache& programs() { return programs_; }
  Scheduler::Account& account() { return account_; }

  // The bytes that both the team's quota and the device have left, or would without its copies.
  [[nodiscard]] int64_t room() const;

  // Never waits: gives RESOURCE_EXHAUSTED, naming `purpose`, if no room can be made now.
  absl::StatusOr<Reservation> Reserve(int64_t bytes, std::string_view purpose);
  std::optional<Reservation> TryToReserve(int64_t bytes, Need need);

 private:
  const std::string& team_;
  PooledDevice& device_;
  const Reclaim reclaim_;
  Budget memory_;
  PreparedCopies copies_{device_, memory_};
  ProgramCache programs_;
  Scheduler::Account account_;
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_ALLOTMENT_H_
