// What this machine's processor can do.

#ifndef SERVER_DEVICE_CPU_HOST_H_
#define SERVER_DEVICE_CPU_HOST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/plan/target.h"

namespace tilepool {

enum class InstructionSet : uint8_t { kPortable, kAvx2, kAvx512 };

struct Host {
  Target target;
  std::string description;
  std::vector<std::string> compiler_flags;  // For kernels.
};

// Uses no instruction set beyond `widest`. `threads` of 0 means every core that this process may
// use.
Host DescribeHost(InstructionSet widest, int threads);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_HOST_H_
