// Opens the devices that the flags ask for.

#ifndef SERVER_DEVICES_H_
#define SERVER_DEVICES_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/options.h"
#include "server/resources/pooled_device.h"

namespace tilepool {

using Devices = std::vector<std::unique_ptr<PooledDevice>>;

// Logs which it took, and why it left any. A fault of a GPU, at any later time, goes to
// ReportFault.
absl::StatusOr<Devices> OpenDevices(Options options);

// Prints a line for each check, and says whether they all passed. Fails if there is none to make.
absl::StatusOr<bool> SelfTest(const Devices& devices);

}  // namespace tilepool

#endif  // SERVER_DEVICES_H_
