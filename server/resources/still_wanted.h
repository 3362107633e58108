// How work learns that its request was cancelled or is past its deadline.

#ifndef SERVER_RESOURCES_STILL_WANTED_H_
#define SERVER_RESOURCES_STILL_WANTED_H_

#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tilepool {

// Whatever waits or loops calls this every few milliseconds, and stops with its error.
using StillWanted = absl::FunctionRef<absl::Status()>;

// How often a thread that only waits wakes to ask.
inline constexpr std::chrono::milliseconds kCheckInterval(20);

}  // namespace tilepool

#endif  // SERVER_RESOURCES_STILL_WANTED_H_
