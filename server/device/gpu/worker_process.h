// A GPU's worker, as a child process.

#ifndef SERVER_DEVICE_GPU_WORKER_PROCESS_H_
#define SERVER_DEVICE_GPU_WORKER_PROCESS_H_

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/jit/file.h"
#include "server/device/link/shared_memory.h"

namespace tilepool {

// Not thread-safe, apart from HangUp. Destroying it ends the process.
class WorkerProcess {
 public:
  struct Ending {
    std::string cause;
    bool is_fault = false;  // A kernel may have caused it, unlike a signal from outside.
  };

  // `name` is the device's, and shows among the process's arguments.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(const std::string& name,
                                                              const File& shared_memory);

  ~WorkerProcess() { End(); }

  // Waits for at most `time`. Logs what the worker has to say, and tells if it has ended.
  std::optional<Ending> Listen(std::chrono::milliseconds time);

  // Has Listen end the process, and return.
  void HangUp() const;

  // Kills it, and waits a while for it to give its GPU back. Returns the status of waitpid.
  int End();

 private:
  WorkerProcess(std::string name, pid_t id, File lifeline)
      : name_(std::move(name)), id_(id), lifeline_(std::move(lifeline)) {}

  const std::string name_;
  pid_t id_;  // 0 once it has been waited for.
  const File lifeline_;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_GPU_WORKER_PROCESS_H_
