// What the planner knows of a device.

#ifndef CORE_SCHEDULE_TARGET_H_
#define CORE_SCHEDULE_TARGET_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/space/launcher.h"

namespace tilepool {

// A CUDA device's properties, as its driver gives them.
struct Gpu {
  int architecture = 0;  // 80 for sm_80.
  int multiprocessors = 0;
  int64_t clock_hertz = 0;
  int64_t memory_bytes_per_second = 0;
  int64_t cache_bytes = 0;  // L2.
  int threads_per_cube = 0;
  int threads_per_multiprocessor = 0;
  int registers_per_multiprocessor = 0;
  int shared_bytes_per_cube = 0;  // After opting in.
  int shared_bytes_per_multiprocessor = 0;
  std::vector<Leaf> leaves;  // Those that it has, less any that failed its self-test.
};

struct Target {
  std::string name = "cpu";
  std::optional<Gpu> gpu;

  // The rest describes a CPU.
  int workers = 1;     // How many cubes run at once.
  int lanes = 4;       // In a line. One of 32-bit values fills a register.
  int registers = 16;  // Vector registers that a unit has.
  int64_t stage_cache_bytes = int64_t{512} << 10;  // The cache that a worker has to itself.
  int64_t shared_cache_bytes = int64_t{8} << 20;   // The last cache before memory.
  int streams = 8;  // How many rows of a matrix a core best reads side by side.
  // The dot-product instructions that the mma leaf can use.
  bool dots_bf16 = false;
  bool dots_int8 = false;
  bool dots_int16 = false;  // In place of dots_int8: wider values, at half the pace.
  bool has_amx = false;     // AMX multiplies tiles of bf16 and int8.

  [[nodiscard]] DeviceLimits limits() const {
    if (gpu) return {.name = name, .leaves = gpu->leaves};
    DeviceLimits limits{.name = name, .leaves = {Leaf::kFma}};
    if (dots_bf16 || dots_int8 || dots_int16) limits.leaves.push_back(Leaf::kMma);
    return limits;
  }
};

}  // namespace tilepool

#endif  // CORE_SCHEDULE_TARGET_H_
