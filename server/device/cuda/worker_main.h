// The process that holds one GPU for the server. No other calls the CUDA driver.

#ifndef SERVER_DEVICE_CUDA_WORKER_MAIN_H_
#define SERVER_DEVICE_CUDA_WORKER_MAIN_H_

#include <string_view>

#include "absl/types/span.h"

namespace tilepool {

// A program that opens a GPU must call this first in its main, with the arguments after its name.
// It does not return in a worker.
void ActAsGpuWorker(absl::Span<const std::string_view> arguments);

}  // namespace tilepool

#endif  // SERVER_DEVICE_CUDA_WORKER_MAIN_H_
