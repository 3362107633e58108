// A device, with all that the pool keeps for each.

#ifndef SERVER_POOL_POOLED_DEVICE_H_
#define SERVER_POOL_POOLED_DEVICE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "server/device/device.h"
#include "server/pool/memory_budget.h"
#include "server/pool/program_cache.h"
#include "server/pool/scheduler.h"

namespace tilepool {

// Thread-safe, as all its parts are.
class PooledDevice {
 public:
  PooledDevice(std::unique_ptr<Device> device, int64_t memory_limit)
      : device_(std::move(device)), budget_(name(), memory_limit), programs_(*device_) {}

  [[nodiscard]] const std::string& name() const { return device_->target().name; }

  Device& device() { return *device_; }
  MemoryBudget& budget() { return budget_; }
  ProgramCache& programs() { return programs_; }
  Scheduler& scheduler() { return scheduler_; }

  // A request counts among the device's own while it holds one of these.
  struct Leave {
    void operator()(std::atomic<int>* requests) const { --*requests; }
  };
  using Visit = std::unique_ptr<std::atomic<int>, Leave>;

  Visit Enter() {
    ++requests_;
    return Visit(&requests_);
  }
  [[nodiscard]] int requests() const { return requests_; }

 private:
  const std::unique_ptr<Device> device_;
  MemoryBudget budget_;
  ProgramCache programs_;
  Scheduler scheduler_;
  std::atomic<int> requests_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_POOL_POOLED_DEVICE_H_
