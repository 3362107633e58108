// A device, with what all teams share of it.

#ifndef SERVER_RESOURCES_POOLED_DEVICE_H_
#define SERVER_RESOURCES_POOLED_DEVICE_H_

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "server/device/device.h"
#include "server/resources/budget.h"
#include "server/resources/scheduler.h"

namespace tilepool {

// Thread-safe, as all its parts are.
class PooledDevice {
 public:
  PooledDevice(std::unique_ptr<Device> device, int64_t memory_limit,
               std::filesystem::path cache_dir = {})
      : device_(std::move(device)), cache_dir_(std::move(cache_dir)), memory_(memory_limit) {}

  [[nodiscard]] const std::string& name() const { return device_->target().name; }
  [[nodiscard]] const std::filesystem::path& cache_dir() const { return cache_dir_; }

  Device& device() { return *device_; }
  Budget& memory() { return memory_; }
  Budget& requests() { return requests_; }  // Those under way, for placement.
  Scheduler& scheduler() { return scheduler_; }

 private:
  const std::unique_ptr<Device> device_;
  const std::filesystem::path cache_dir_;  // For what teams tune. It may be empty.
  Budget memory_;
  Budget requests_{std::numeric_limits<int64_t>::max()};
  Scheduler scheduler_;
};

}  // namespace tilepool

#endif  // SERVER_RESOURCES_POOLED_DEVICE_H_
