#include "server/device/cuda/card.h"

#include <array>
#include <cstdint>

#include "core/status.h"

namespace tilepool {
namespace {

constexpr int kOldestArchitecture = 75;

absl::StatusOr<Gpu> PropertiesOf(const Driver& driver, CUdevice device) {
  absl::Status status;
  const auto get = [&](CUdevice_attribute attribute) {
    int value = 0;
    status.Update(driver.cuDeviceGetAttribute(&value, attribute, device));
    return value;
  };
  const int64_t memory_hertz = int64_t{1000} * get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  Gpu gpu{.architecture = (10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) +
                          get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .clock_hertz = int64_t{1000} * get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
          // The bus moves data on both edges of its clock.
          .memory_bytes_per_second =
              2 * memory_hertz * get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
          .cache_bytes = get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
          .threads_per_cube = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          .threads_per_multiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
          .registers_per_multiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
          .shared_bytes_per_cube = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
          .shared_bytes_per_multiprocessor =
              get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
          .leaves = {Leaf::kFma}};
  RETURN_IF_ERROR(status);
  // Some integrated and virtual GPUs give no clocks. Estimates divide by these.
  if (gpu.clock_hertz <= 0) gpu.clock_hertz = 1'000'000'000;
  if (gpu.memory_bytes_per_second <= 0) gpu.memory_bytes_per_second = 200'000'000'000;
  if (gpu.architecture >= 80) gpu.leaves.push_back(Leaf::kMma);
  if (gpu.architecture == 90) gpu.leaves.push_back(Leaf::kWgmma);
  return gpu;
}

}  // namespace

absl::StatusOr<Card> DescribeCard(const Driver& driver, CUdevice device) {
  Card card;
  std::array<char, 256> model{};
  RETURN_IF_ERROR(driver.cuDeviceGetName(model.data(), model.size() - 1, device));
  ASSIGN_OR_RETURN(card.gpu, PropertiesOf(driver, device));
  if (card.gpu.architecture < kOldestArchitecture) {
    return absl::FailedPreconditionError(
        absl::StrFormat("%s is sm_%d, and tilepool needs sm_%d or later", model.data(),
                        card.gpu.architecture, kOldestArchitecture));
  }
  int has_pools = 0;
  RETURN_IF_ERROR(
      driver.cuDeviceGetAttribute(&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device));
  if (has_pools == 0) {
    return absl::FailedPreconditionError(
        absl::StrFormat("%s has no stream-ordered memory pools", model.data()));
  }
  card.description = absl::StrFormat("%s, sm_%d, %d multiprocessors", model.data(),
                                     card.gpu.architecture, card.gpu.multiprocessors);
  return card;
}

}  // namespace tilepool
