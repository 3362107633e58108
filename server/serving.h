// The life of a server: it starts, reloads, drains and stops.

#ifndef SERVER_SERVING_H_
#define SERVER_SERVING_H_

#include <string_view>

#include "absl/status/status.h"
#include "server/options.h"

namespace tilepool {

inline constexpr std::string_view kVersion = "0.1.0";

// Returns only if the server cannot start. Otherwise it saves the named tensors, and exits without
// destroying the devices, which would wait for their compilers.
absl::Status Serve(const Options& options);

}  // namespace tilepool

#endif  // SERVER_SERVING_H_
