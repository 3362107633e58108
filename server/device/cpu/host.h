// What this machine's processor can do.

#ifndef SERVER_DEVICE_CPU_HOST_H_
#define SERVER_DEVICE_CPU_HOST_H_

#include <string>
#include <vector>

#include "core/schedule/target.h"

namespace tilepool {

struct Host {
  Target target;
  std::string description;
  std::vector<std::string> compiler_flags;  // For kernels.
};

// `threads` of 0 means every core that this process may use.
//
// Tests set TILEPOOL_INTERNAL_VECTORS to "avx512", "avxvnni", "avx2" or "portable", to run the
// kernels that older processors get.
Host DescribeHost(int threads);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_HOST_H_
