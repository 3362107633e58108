// Which of a program's operands can be read from prepared copies.

#ifndef SERVER_DEVICE_CPU_CONSTANTS_H_
#define SERVER_DEVICE_CPU_CONSTANTS_H_

#include <optional>
#include <vector>

#include "core/executable/executable.h"
#include "server/device/device.h"

namespace tilepool {

struct Constants {
  // The executable must still have its sources.
  static Constants Of(const Executable& executable);

  std::vector<Constant> list;                     // Each is different.
  std::vector<std::optional<int>> by_invocation;  // The place in it of each one's staged columns.
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_CPU_CONSTANTS_H_
